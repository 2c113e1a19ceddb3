/* SPDX-License-Identifier: MIT */
/* Walks rows of objects by their sizes. It never meets one that a collection has found dead. */
#include "heap/spaces/walk.h"

#include <string.h>

#include "gc/bitmap.h"
#include "heap/spaces/block.h"
#include "heap/spaces/restored.h"
#include "heap/spaces/sweep.h"

struct walk walk_bitmap(struct gc_block *block, enum gc_bitmap bitmap)
{
	char *const start = block_drop_dead(block) ? block->span.start : span_end(block->span);

	return (struct walk){ block, bitmap, start, start, start, false };
}

struct walk walk_all(struct gc_block *block)
{
	struct walk walk = walk_bitmap(block, GC_ALLOCATED);

	if (*gc_generation_of(block->span.start) >= GC_MIXED)
		walk.young_end = block->is_huge ? span_end(block->span) : block->swept;
	if (block->space == FALLOW_SPACE_READ_ONLY)
		walk.row_end = block->swept;
	return walk;
}

static bool walk_next_row(struct walk *walk)
{
	const char *end = span_end(walk->block->span);

	for (; walk->at < end; walk->at = walk->row_end) {
		walk->row_is_young = !gc_bitmap_test(walk->bitmap, walk->at);
		walk->row_end = gc_bitmap_find(walk->bitmap, span_between(walk->at, end),
					       walk->row_is_young);
		if (!walk->row_is_young)
			return true;
		if (walk->at < walk->young_end &&
		    walk->row_end - walk->at >= SWEEP_YOUNG_HOLE_MIN && *(uintptr_t *)walk->at)
			return true;
	}
	return false;
}

static struct fallow_object *walk_next_huge(struct walk *walk)
{
	const struct gc_block *block = walk->block;
	const bool is_first = walk->at == block->span.start;
	const bool is_old = *gc_generation_of(block->span.start) == GC_OLD;

	walk->at = span_end(block->span);
	if (is_first && (relaxed_load(&block->is_reached) || walk->young_end > block->span.start ||
			 (is_old && walk->bitmap == GC_ALLOCATED)))
		return (struct fallow_object *)block->span.start;
	return NULL;
}

/* Passes over gaps, padding, and the rest of a row that has ended. Returns false at the end of the block. */
bool walk_reach_object(struct walk *walk)
{
	while (walk->at < walk->row_end || walk_next_row(walk)) {
		const uintptr_t header = object_header((struct fallow_object *)walk->at);

		if (likely(header && !(walk->row_is_young && (header & HEADER_GAP))))
			return true;
		if (!walk->row_is_young)
			walk->at += WORD;
		else
			walk->at =
				header ? walk->at + (header >> HEADER_CLASS_SHIFT) : walk->row_end;
	}
	return false;
}

void walk_report_header(const struct fallow_object *object)
{
	message_abort("heap corruption: the object at %p has the header %#lx, which names no class",
		      (const void *)object, object_header(object));
}

struct fallow_object *walk_next(struct walk *walk)
{
	struct fallow_object *object;
	uintptr_t header;

	if (walk->block->is_huge)
		return walk_next_huge(walk);
	if (!walk_reach_object(walk))
		return NULL;
	object = (struct fallow_object *)walk->at;
	header = object_header(object);
	if (unlikely(!header_class(header) || header_class(header)->magic != CLASS_MAGIC))
		walk_report_header(object);
	walk->at += object_size(object, header);
	return object;
}

bool walk_is_indexed(const struct gc_block *block)
{
	return __atomic_load_n(&block->indexed_at, __ATOMIC_ACQUIRE) ==
	       heap_of_block(block)->spaces.epoch;
}

void walk_index(struct gc_block *block)
{
	if (walk_is_indexed(block))
		return;
	if (!block->is_huge) {
		memset(gc_bitmap_of(GC_STARTS, block->span.start), 0,
		       GC_BITMAP_WORDS * sizeof(uint64_t));
		walk_for_each(object, walk_all(block))
			*gc_bitmap_of(GC_STARTS, object) |= UINT64_C(1) << gc_bitmap_bit(object);
	}
	__atomic_store_n(&block->indexed_at, heap_of_block(block)->spaces.epoch, __ATOMIC_RELEASE);
}

void walk_drop_indexes(struct fallow_heap *heap)
{
	gc_for_each_block(block, &heap->blocks) {
		if (!block->indexed_at || block->is_huge)
			continue;
		block->indexed_at = 0;
		gc_metadata_discard_bits(GC_STARTS, block->span);
	}
}

struct fallow_object *walk_find_start(const struct gc_block *block, char *address)
{
	const uint64_t *word = gc_bitmap_of(GC_STARTS, address);
	char *start = address_down(address, 64 * WORD);
	uint64_t bits;

	if (block->is_huge)
		return (struct fallow_object *)block->span.start;
	for (bits = *word & ~UINT64_C(0) >> (63 - gc_bitmap_bit(address)); !bits;
	     start -= 64 * WORD) {
		if (start == block->span.start)
			return NULL;
		bits = *--word;
	}
	return (struct fallow_object *)(start + size_log2(bits) * WORD);
}

struct fallow_object *walk_find(const struct gc_block *block, char *address)
{
	struct fallow_object *object = walk_find_start(block, address);

	ASSERT(walk_is_indexed(block));
	return object && address < (char *)object + object_size(object, object_header(object)) ?
		       object :
		       NULL;
}

bool walk_heap(const struct fallow_heap *heap, bool (*visit)(void *object, void *data), void *data)
{
	gc_for_each_block(block, &heap->blocks) {
		walk_for_each(object, walk_all(block)) {
			if (!visit(object, data))
				return false;
		}
	}
	return restored_iterate(heap, visit, data);
}
