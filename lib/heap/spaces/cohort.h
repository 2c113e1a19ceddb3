/* SPDX-License-Identifier: MIT */
/*
 * Which objects a concurrent cycle may free. Each mortal block is in one of its heap's two cohorts. A cycle condemns
 * the present cohort, new blocks join the other, and sweeping moves the condemned blocks over to it. So a cycle
 * begins without visiting a block, and no new block needs marks.
 *
 * A cohort is its heap's address and one bit. A marker that holds a stale reference, to a young object whose block
 * has passed to another heap since, therefore finds it not condemned.
 */
#ifndef FALLOW_HEAP_SPACES_COHORT_H
#define FALLOW_HEAP_SPACES_COHORT_H

#include "gc/bitmap.h"
#include "heap/heap.h"

static inline uintptr_t cohort_other(const struct spaces *spaces)
{
	return spaces->cohort ^ 1;
}

static inline void cohort_join(const struct spaces *spaces, const struct gc_block *block)
{
	relaxed_store(gc_cohort_of(block->span.start), spaces->cohort);
}

/* Whether a cycle has condemned @block, and has yet to sweep it. */
static inline bool cohort_is_left_behind(const struct spaces *spaces, const struct gc_block *block)
{
	return relaxed_load(gc_cohort_of(block->span.start)) == cohort_other(spaces);
}

/* Whether @object, which may be NULL, is in the @condemned cohort and not marked. */
static ALWAYS_INLINE bool cohort_is_white(uintptr_t condemned, const struct fallow_object *object)
{
	return condemned && object && relaxed_load(gc_cohort_of(object)) == condemned &&
	       !gc_bitmap_test(GC_MARKED, object) &&
	       ((uintptr_t)object % GC_BLOCK_SIZE ||
		!relaxed_load(&gc_block_of(object)->is_reached));
}

/*
 * Marks @room that is being handed out, so that no marker reads an object which is younger than its cycle. The
 * marks stay until the block is swept.
 *
 * The fence comes before any store of a reference into the room, which in a local heap may be a plain store. It
 * pairs with the address dependency from a marker's load of that reference to its loads of the cohort and the mark.
 * selftests/heap/handover.pml is a model of this.
 */
static inline void cohort_mark_room(const struct spaces *spaces, struct span room)
{
	if (likely(!spaces->condemned))
		return;
	if (relaxed_load(gc_cohort_of(room.start)) == spaces->condemned)
		gc_bitmap_set(GC_MARKED, room);
	release_fence();
}

#endif
