/* SPDX-License-Identifier: MIT */
/* A code space and its scopes: the state that the other files here share. */
#ifndef FALLOW_CODE_SPACE_H
#define FALLOW_CODE_SPACE_H

#include <sys/single_threaded.h>

#include "base/kernel/descriptor.h"
#include "base/threads/lock.h"
#include "code/area.h"
#include "code/holes.h"
#include "code/registry.h"

#define SPACE_IDLE_PAGES 16

/* The heap whose space this is. */
struct space_keeper {
	void (*refused)(struct space_keeper *keeper);
};

enum copier_state {
	COPIER_UNTRIED,
	COPIER_OPEN,
	COPIER_ABSENT,
};

struct fallow_code_space {
	struct area area;
	struct fallow_code_space *_Atomic next;
	struct space_keeper *keeper;
	_Atomic bool has_new_words; /* see patch.h */

	struct lock lock; /* guards the rest */
	const char *loss; /* why a forked child cannot use it, or NULL */
	struct blocks blocks;
	struct holes holes;
	struct fallow_code_stats stats;
	struct list open_scopes;
	struct list spare_scopes;

	/* See pages.c. */
	uint8_t *pages;
	char *idle[SPACE_IDLE_PAGES];
	size_t next_idle;

	/* See toggle.c. */
	enum copier_state copier_state;
	struct descriptor copier;
	bool was_registered; /* with any copier, which a child may be keeping open */

	struct area copy; /* for the child, during a fork */
};

struct fallow_code_scope {
	struct fallow_code_space *space;
	struct list link;
	const void *thread; /* its thread pointer, which is cheaper to ask for than its pthread_t */
	unsigned int generation; /* of the fork in which it began */
	bool is_open;
	bool is_quiescent;
	bool has_patched;
	struct list blocks;

	/* See draft.c. */
	struct list drafts;
	struct draft *run;
	struct draft *spare_run;
};

/* A lone thread takes no lock. If a malloc() meanwhile starts the pager, that never asks for it. */
static inline void space_lock(struct fallow_code_space *space)
{
	fork_notice();
	if (!__libc_single_threaded)
		lock_acquire(&space->lock);
}

static inline void space_unlock(struct fallow_code_space *space)
{
	if (lock_is_mine(&space->lock))
		lock_release(&space->lock);
}

/* Each returns the negative errno that it has reported. */
int space_report_full(const struct fallow_code_space *space, size_t size,
		      struct fallow_error *error);
int space_report_loss(const struct fallow_code_space *space, struct fallow_error *error);

/* Frees a block that is on no list. The caller holds the lock. */
void space_release(struct block *block);

/* Makes every other core drop the instructions that it has already fetched. */
int space_synchronise(void);

/* For the keeper. */
void space_destroy(struct fallow_code_space *space);
void space_set_limit(struct fallow_code_space *space, size_t limit);

#endif
