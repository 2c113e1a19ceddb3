/* SPDX-License-Identifier: MIT */
/*
 * Purge rounds, one every FALLOW_RETURN_AFTER, in which idle memory goes back to the kernel. The
 * supervisor runs them if there is one, and allocator calls do if not. They stop when nothing is
 * left to give back.
 */
#ifndef FALLOW_REGION_PURGE_H
#define FALLOW_REGION_PURGE_H

#include "base/loader/loader.h"
#include "region/reclaim.h"

/* Asks for a round, unless one is coming. Call it after making anything free. */
void purge_request(void);

/* Counts bytes newly taken or freed towards the need for a thread. */
void purge_note_activity(size_t size);

/* Whether the heap is large enough for a thread and, in a child, has been busy since the fork. */
bool purge_heap_is_large(void);

/* Whether a thread of the host's may fence the others, and has any to fence. */
bool purge_host_may_fence(void);

/* The rest are called with no lock held. */

/*
 * Ends any call that may have taken or freed regions. Starts the supervisor if it is needed, or
 * runs a round that is due in its place. @may_anchor is as for service_poll().
 */
void purge_poll(struct caller caller, bool may_anchor);

/* Gives back everything that is free. */
void purge_trim(void);

/* Frees what it can, before an allocation that has failed is tried again. */
void purge_make_room(void);

void purge_enter_child(void);

#endif
