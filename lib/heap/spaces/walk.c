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

/* Passes over gaps, and the rest of a row that has ended. Returns false at the end of the block. */
static bool walk_reach_object(struct walk *walk)
{
	while (walk->at < walk->row_end || walk_next_row(walk)) {
		const uintptr_t header = object_header((struct fallow_object *)walk->at);

		if (likely(!walk->row_is_young || (header && !(header & HEADER_GAP))))
			return true;
		walk->at = header ? walk->at + (header >> HEADER_CLASS_SHIFT) : walk->row_end;
	}
	return false;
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
		message_abort(
			"heap corruption: the object at %p has the header %#lx, which names no class",
			(void *)object, header);
	walk->at += object_size(object, header);
	return object;
}

void walk_index(struct gc_block *block)
{
	if (block->indexed_at == heap_of_block(block)->spaces.epoch)
		return;
	block->indexed_at = heap_of_block(block)->spaces.epoch;
	if (block->is_huge)
		return;
	memset(gc_bitmap_of(GC_STARTS, block->span.start), 0, GC_BITMAP_WORDS * sizeof(uint64_t));
	walk_for_each(object, walk_all(block))
		*gc_bitmap_of(GC_STARTS, object) |= UINT64_C(1) << gc_bitmap_bit(object);
}

struct fallow_object *walk_find(const struct gc_block *block, char *address)
{
	char *start = block->span.start;
	struct fallow_object *object;

	ASSERT(block->indexed_at == heap_of_block(block)->spaces.epoch);
	if (!block->is_huge) {
		const uint64_t *word = gc_bitmap_of(GC_STARTS, address);
		uint64_t bits = *word & ~UINT64_C(0) >> (63 - gc_bitmap_bit(address));

		for (start = address_down(address, 64 * WORD); !bits; start -= 64 * WORD) {
			if (start == block->span.start)
				return NULL;
			bits = *--word;
		}
		start += size_log2(bits) * WORD;
	}
	object = (struct fallow_object *)start;
	return address < start + object_size(object, object_header(object)) ? object : NULL;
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
