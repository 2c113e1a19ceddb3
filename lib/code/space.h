/* SPDX-License-Identifier: MIT */
/* The state of a code space and of its scopes, its lock, and its figures. */
#ifndef FALLOW_CODE_SPACE_H
#define FALLOW_CODE_SPACE_H

#include "base/files/guarded-fd.h"
#include "base/port/port.h"
#include "base/threads/fork.h"
#include "code/area.h"
#include "code/holes.h"

#define SPACE_IDLE_PAGES 16

struct fallow_heap;

enum copier_state {
	COPIER_UNTRIED,
	COPIER_OPEN,
	COPIER_ABSENT,
};

struct fallow_code_space {
	struct area area;
	struct fallow_code_space *_Atomic next;
	struct fallow_heap *heap;   /* that owns it, or NULL */
	_Atomic bool was_full;	    /* a reservation has failed; the heap clears it */
	_Atomic bool has_new_words; /* see patch.h */

	struct lock lock; /* guards the rest */
	bool is_entered;  /* between space_lock() and space_unlock(); kept by the checked build */
	const char *loss; /* why a forked child cannot use it, or NULL */
	struct blobs blobs;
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
	struct guarded_fd copier;
	bool was_registered; /* with any copier: a child may keep that registration alive */

	struct area copy; /* for the child, during a fork */
};

struct fallow_code_scope {
	struct fallow_code_space *space;
	struct list link;
	const void *thread; /* its thread pointer, which is cheaper to ask for than its pthread_t */
	unsigned int generation; /* fork_generation() when it began */
	bool is_open;
	bool is_quiescent;
	bool has_patched;
	struct list blobs;

	/* See draft.c. */
	struct list drafts;
	struct draft *run;
	struct draft *spare_run;
};

/* Every space, the newest first. registry.c changes the list. */
extern struct fallow_code_space *_Atomic space_first;

#define space_assert_locked(space) ASSERT((space)->is_entered)

/* The only thread takes no lock. A malloc() meanwhile may start Fallow's, but they never take it. */
static inline void space_lock(struct fallow_code_space *space)
{
	fork_notice();
	if (!port_is_single_threaded())
		lock_acquire(&space->lock);
	if (FALLOW_CHECKED)
		space->is_entered = true;
}

static inline void space_unlock(struct fallow_code_space *space)
{
	if (FALLOW_CHECKED)
		space->is_entered = false;
	if (lock_is_mine(&space->lock))
		lock_release(&space->lock);
}

/* Each returns the negative errno that it has reported. */
int space_report_full(const struct fallow_code_space *space, size_t size,
		      struct fallow_error *error);
int space_report_loss(const struct fallow_code_space *space, struct fallow_error *error);

/* Makes every other core drop the instructions that it has already fetched. */
int space_synchronise(void);

void space_set_limit(struct fallow_code_space *space, size_t limit);

#endif
