/* SPDX-License-Identifier: MIT */
/* The calling thread's part in the worlds that it is attached to, and the polled flags that stop one. */
#ifndef FALLOW_HEAP_MUTATORS_WORLD_H
#define FALLOW_HEAP_MUTATORS_WORLD_H

#include "heap/mutators/context.h"

/* The calling system thread's attachments. */
extern THREAD_LOCAL struct thread *world_attachments;

#define world_for_each_attachment(each) \
	for (struct thread *each = world_attachments; each; (each) = (each)->next_here)

/* The calling thread's part in @world, or NULL. */
struct mutator *world_find_mutator(const struct world *world);

/* CONTEXT_SAVE_STACK() for each of the caller's attachments that has the mutator @own, which may be NULL. */
#define WORLD_SAVE_STACKS(own)                                     \
	do {                                                       \
		world_for_each_attachment(each) {                  \
			if ((own) && each->mutator == (own))       \
				CONTEXT_SAVE_STACK(each->context); \
		}                                                  \
	} while (0)

/* Aborts if @world is abandoned. */
void world_require_whole(const struct world *world);

/* Takes the world's lock, for a thread that has saved its stacks or has no @mutator there. */
void world_enter(struct world *world, struct mutator *mutator);

/* Does so for any thread, in order to change the world's lists. Returns its mutator, or NULL. */
struct mutator *world_enter_to_change(struct world *world);

/* With the lock held: returns once every mutator is parked. */
void world_stop(struct world *world);

/* Ends any stop, and drops the lock. */
void world_leave(struct world *world, struct mutator *mutator);

#endif
