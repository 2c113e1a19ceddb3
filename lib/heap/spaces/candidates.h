/* SPDX-License-Identifier: MIT */
/*
 * The sparse blocks that a concurrent cycle means to evacuate. Nothing is allocated in them.
 *
 * Marking lists the slots that refer to each, and young collections add those that have been stored to since. So
 * one block can be emptied without reading the heap. No old object is freed until the last has been, so a listed
 * slot is still a slot, though it may hold something else by then.
 */
#ifndef FALLOW_HEAP_SPACES_CANDIDATES_H
#define FALLOW_HEAP_SPACES_CANDIDATES_H

#include "heap/heap.h"

#define CANDIDATES_MAX 4096

/* A referrer is the number of a candidate, from 1, above the address of a slot. Without one it withdraws the block. */
#define REFERRER_NUMBER_SHIFT 48

/* The number of the candidate that holds @object, which may be NULL or in another heap; or 0. */
static ALWAYS_INLINE size_t candidates_find(const struct spaces *spaces,
					    const struct fallow_object *object)
{
	const size_t number =
		spaces->candidates.all && object ? relaxed_load(gc_candidate_of(object)) : 0;

	return number && (relaxed_load(gc_cohort_of(object)) ^ spaces->cohort) <= 1 ? number : 0;
}

/* A callback would have to report all its slots for each block, so it keeps the objects that it reports in place. */
static inline uintptr_t candidates_referrer(size_t number, const struct fallow_object *holder,
					    const fallow_value *slot)
{
	return number << REFERRER_NUMBER_SHIFT |
	       (object_class(holder)->trace ? 0 : (uintptr_t)slot);
}

/* Makes room for the most that there can be. False if there is no memory. */
bool candidates_open(struct fallow_heap *heap);
void candidates_add(struct fallow_heap *heap, struct gc_block *block);

/* The caller holds the marking's lock, or has stopped a heap that is not marking. */
void candidates_list(struct candidates *candidates, uintptr_t referrer);

/* For a candidate that has been evacuated, or is not to be. */
void candidates_withdraw(struct candidate *candidate);

/* No marker may be running. */
void candidates_close(struct candidates *candidates);

#endif
