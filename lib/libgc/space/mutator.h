/* SPDX-License-Identifier: MIT */
/* What the conservative space keeps for each attached thread, and how a thread leaves its stack to be scanned. */
#ifndef FALLOW_LIBGC_SPACE_MUTATOR_H
#define FALLOW_LIBGC_SPACE_MUTATOR_H

#include "libgc/space/state.h"

/* The stack that a thread was started on. */
struct own_stack {
	struct span span;
	char *bottom;
	bool grows; /* so @span is what it may grow to, and may not all be mapped */
};

enum suspension {
	SUSPENSION_NONE,
	SUSPENSION_WANTED,
	SUSPENSION_IN_FORCE, /* only a thread with the lock may end it */
};

struct cells_mutator {
	struct cells_cache cache;
	uint32_t freed[CELL_KINDS_MAX][CELL_CLASSES];  /* bytes freed onto each list */
	uint8_t refills[CELL_KINDS_MAX][CELL_CLASSES]; /* of each list, up to GROWING_LISTS */
	struct gc_mutator gc;
	struct mutator_stack stack;
	char *own_bottom;
	char *top; /* of its stack, with its registers below, while it is parked or collecting */
	struct own_stack own;
	struct span signal_stack; /* as the kernel had it when @top was set */
	pthread_t thread;

	unsigned int exit_rounds;

	_Atomic unsigned int suspension;
};

extern struct cells_cache mutator_no_cache;

static inline struct cells_mutator *mutator_current(void)
{
	struct cells_cache *cache = fallow_cells_cache;

	return cache == &mutator_no_cache ? NULL : container_of(cache, struct cells_mutator, cache);
}

/* For an attached thread. It may be out of date by a moment. */
static inline bool mutators_are_several(void)
{
	return __atomic_load_n(&cells.world.mutators.next, __ATOMIC_RELAXED) !=
	       __atomic_load_n(&cells.world.mutators.previous, __ATOMIC_RELAXED);
}

#define mutator_for_each(each) \
	list_for_each(each, &cells.world.mutators, struct cells_mutator, gc.link)

/* For the thread itself, even in a signal's handler. */
void mutator_set_top(struct cells_mutator *self, char *top);

/* Calls @function with this thread's registers spilled and its top set. */
void *mutator_call_spilled(void *(*function)(void *), void *data);

/* Locked, for the thread itself. It counts as parked while it is blocking, or has stopped the others. */
static inline void mutator_update_state(struct cells_mutator *self)
{
	self->gc.state = self->gc.is_blocking || cells.world.is_stopping ? GC_PARKED : GC_RUNNING;
}

COLD void mutator_suspend_self(void);

/* Before a thread takes the lock: it may have been asked to suspend itself. */
static inline void mutator_poll(void)
{
	const struct cells_mutator *self = mutator_current();

	if (self && unlikely(relaxed_load(&self->suspension) == SUSPENSION_WANTED))
		mutator_suspend_self();
}

#endif
