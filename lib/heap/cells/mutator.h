/* SPDX-License-Identifier: MIT */
/* The threads that are attached to the heap of cells. */
#ifndef FALLOW_HEAP_CELLS_MUTATOR_H
#define FALLOW_HEAP_CELLS_MUTATOR_H

#include <sys/types.h>

#include "base/data/list.h"
#include "heap/cells/cells.h"

/* The one that a thread was started on. */
struct own_stack {
	struct span span;
	char *bottom;
	bool grows; /* so @span is what it may grow to, and may not all be mapped */
};

enum suspension {
	SUSPENSION_NONE,
	SUSPENSION_WANTED,
	SUSPENSION_IN_FORCE, /* which only a thread with the lock may end */
};

struct mutator {
	struct cells_cache cache;
	uint32_t freed[CELL_KINDS_MAX][CELL_CLASSES];  /* bytes, onto each list */
	uint8_t refills[CELL_KINDS_MAX][CELL_CLASSES]; /* of each, for as long as they grow */
	struct list link;
	struct mutator_stack stack;
	char *own_bottom;
	char *top; /* of its stack, with its registers below, while it is stopped, parked or blocked */
	struct own_stack own;
	struct span signal_stack; /* as the kernel had it when @top was set */
	pthread_t thread;
	pid_t id;
	unsigned int exit_rounds;
	bool is_blocked;
	_Atomic bool must_stop;
	_Atomic unsigned int suspension;
};

extern struct list mutators;
extern struct cells_cache mutator_no_cache;

static inline struct mutator *mutator_current(void)
{
	struct cells_cache *cache = fallow_cells_cache;

	return cache == &mutator_no_cache ? NULL : container_of(cache, struct mutator, cache);
}

/* For an attached thread. It may be out of date by a moment. */
static inline bool mutators_are_several(void)
{
	return __atomic_load_n(&mutators.next, __ATOMIC_RELAXED) !=
	       __atomic_load_n(&mutators.previous, __ATOMIC_RELAXED);
}

#define mutator_for_each(each)                                                         \
	for (struct mutator *each = container_of(mutators.next, struct mutator, link); \
	     &(each)->link != &mutators;                                               \
	     (each) = container_of((each)->link.next, struct mutator, link))

/* The rest are locked. */

void mutators_init(void);
void mutators_enter_child(void);

/* Does nothing for NULL. */
void mutator_empty_cache(struct mutator *mutator);

/* Calls @function with this thread's registers and stack laid out for scanning. */
void *mutator_call_parked(void *(*function)(void *), void *data);

/* While threads are stopped. */
void mutators_keep_caches(void);

#endif
