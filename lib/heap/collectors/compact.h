/* SPDX-License-Identifier: MIT */
/* Evacuates sparse blocks, after an old collection has marked and swept them. */
#ifndef FALLOW_HEAP_COLLECTORS_COMPACT_H
#define FALLOW_HEAP_COLLECTORS_COMPACT_H

#include "gc/bitmap.h"
#include "heap/heap.h"
#include "heap/objects/visitor.h"

/* A slice of compacting: moves what is worth moving and there is room for. Returns whether that was the last round. */
bool compact_round(struct gc_cycle *cycle, size_t budget);

/* For a heap that is swept a block at a time: adds one to the @gain if it is sparse, and in the end judges that. */
void compact_count_swept(struct compaction_gain *gain, struct gc_block *block);
bool compact_is_worthwhile(const struct fallow_heap *heap, const struct compaction_gain *gain);

/*
 * Appends a block's objects to *@destination, which may be NULL and is replaced when it is full. The block's role
 * is then GC_ROLE_SPLIT. Returns false if it ran out of room.
 */
bool compact_evacuate(struct gc_block *block, struct gc_block **destination, enum urgency urgency);

/* Where a live @object is now. */
static ALWAYS_INLINE struct fallow_object *compact_forward(struct fallow_object *object)
{
	if (likely(*gc_role_of(object) == GC_ROLE_NONE) || gc_bitmap_test(GC_ALLOCATED, object))
		return object;
	return header_forwarding(object->header);
}

/* The @pointer operation of a visitor that calls that. */
void compact_visit_pointer(struct fallow_visitor *visitor, uintptr_t *word, enum pointer_kind kind);

/* Updates every reference from outside the heap's blocks. */
void compact_update_roots(struct fallow_heap *heap);

#endif
