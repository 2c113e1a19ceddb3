/* SPDX-License-Identifier: MIT */
/* The attachments of the calling system thread. */
#ifndef FALLOW_HEAP_ATTACH_H
#define FALLOW_HEAP_ATTACH_H

#include "heap/context.h"
#include "heap/world.h"

extern THREAD_LOCAL struct thread *attachments;

/* The calling thread's part in @world, or NULL. */
struct runner *attach_find_runner(const struct world *world);

/* CONTEXT_SAVE_STACK() for each of the caller's attachments in the world of @own, if any. */
#define ATTACH_SAVE_STACKS(own)                                                         \
	do {                                                                            \
		for (struct thread *each = attachments; each; each = each->next_here) { \
			if ((own) && each->runner == (own))                             \
				CONTEXT_SAVE_STACK(each->context);                      \
		}                                                                       \
	} while (0)

/* Takes a world's lock and drops it, from a thread that may or may not be attached there. */
struct runner *attach_enter_world(struct world *world);

/* Ends an attachment, whoever's it is. The caller holds its world's lock, if it has one. */
void attach_end(struct thread *thread);

#endif
