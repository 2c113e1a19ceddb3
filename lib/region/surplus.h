/* SPDX-License-Identifier: MIT */
/*
 * Free memory beyond an allowance goes back as it is freed, and not with time. The allowance is small where no
 * thread would return the rest once the program is idle, and otherwise follows the heap's live size. A program
 * that takes the memory back again and again, quickly enough for the faults to matter, earns a larger one.
 *
 * These are hints, so threads may race on them. None takes a lock unless it says so.
 */
#ifndef FALLOW_REGION_SURPLUS_H
#define FALLOW_REGION_SURPLUS_H

#include "base/threads/atomic.h"
#include "region/region.h"

/* Whether dirty extents exceeded the allowance at the last look. */
extern _Atomic bool surplus_is_due;

/* Whether time can be left to return the rest: a thread will, or the user has asked for a long wait. */
bool surplus_may_wait(void);

/* SIZE_MAX if the host has asked that nothing be returned. */
size_t surplus_allowance(void);

/* Follows a change to the dirty extents, with the pool's lock held. */
void surplus_look(void);

/* Gives back the dirty pages that are over the allowance. Takes the pool's lock. */
void surplus_return(void);

/* Hear of free memory that has been given up, and of memory that has been taken in its place. */
void surplus_note_shed(size_t size);
void surplus_note_taken(size_t size);

/* Once in each round of upkeep. @unneeded dirty bytes have lain idle since the last. */
void surplus_decay(size_t unneeded);

#endif
