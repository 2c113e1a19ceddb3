/* SPDX-License-Identifier: MIT */
/*
 * Upkeep: the rounds, one every FALLOW_RETURN_AFTER, in which idle memory goes back to the kernel.
 * The supervisor runs them if there is one, and allocator calls do if not. They stop when nothing is left.
 */
#ifndef FALLOW_REGION_PURGE_H
#define FALLOW_REGION_PURGE_H

#include "base/loader/loader.h"
#include "region/region.h"

enum purge_depth {
	PURGE_IDLE,	  /* whatever has gone unused for a whole round */
	PURGE_REGIONS,	  /* every region that can be freed */
	PURGE_EVERYTHING, /* and every free page inside the others */
};

/* A space that holds free memory of its own. */
struct purge_client {
	/* Returns whether it wants another round. @may_fence allows sys_fence_threads(). */
	bool (*run)(enum purge_depth depth, bool may_fence);
};

void purge_register(enum region_space space, const struct purge_client *client);

/* Asks for a round, unless one is coming. Call it after making anything free. */
void purge_request(void);

/* Counts bytes newly taken or freed towards the need for a thread. */
void purge_note_activity(size_t size);

/* Whether the heap is of a size to be worth a thread, and in a child has been busy since the fork. */
bool purge_heap_is_large(void);

/* The rest are called with no lock held. */

/*
 * Ends any call that may have taken or freed regions: starts the supervisor if it is needed, or stands in
 * for it. @may_anchor is as for service_poll().
 */
void purge_poll(struct caller caller, bool may_anchor);

/* Gives back everything that is free. */
void purge_trim(void);

/* Frees what it can for an allocation that has failed to be tried again. */
void purge_make_room(void);

void purge_enter_child(void);

#endif
