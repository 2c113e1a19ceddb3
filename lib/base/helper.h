/* SPDX-License-Identifier: MIT */
/* Fallow's own threads, which take none of the host's signals and hold none of its descriptors. */
#ifndef FALLOW_BASE_HELPER_H
#define FALLOW_BASE_HELPER_H

#include <pthread.h>
#include <stdbool.h>

struct helper {
	const char *name;
	void (*run)(struct helper *helper);
	/* Set by helper_start(). */
	pthread_t thread;
	bool shares_descriptors;
};

/* Allocates, so the caller must hold no allocator lock. Returns 0 or a negative errno. */
int helper_start(struct helper *helper);
void helper_join(const struct helper *helper);

/* Has every helper that starts from now on call @function first. There is one. */
void helper_set_preamble(void (*function)(void));

/* NULL on a thread of the host's. */
const struct helper *helper_current(void);

/*
 * Gives the calling helper, and the helpers it goes on to start, a descriptor table that holds
 * only placeholders at 0 to 2.
 */
int helper_leave_host_descriptors(void);

/* Likewise, and also @kept, which is above those. */
int helper_leave_host_descriptors_but(int kept);

/* True on a helper that is still in the host's table, where any number may be closed or reused. */
bool helper_shares_descriptors(void);

/* Names the calling thread as the host's one that outlives every helper with a table of its own. */
void helper_anchor_here(void);

/* A new descriptor, in a helper's table, for the host's stderr; or a negative errno. */
int helper_open_host_stderr(void);

#endif
