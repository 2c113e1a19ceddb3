/* SPDX-License-Identifier: MIT */
/* Gives read-only blocks their marks, and takes them away. */
#include "heap/spaces/read-only.h"

#include "gc/bitmap.h"
#include "gc/block.h"

/* A huge block's one object starts there too. */
static struct span read_only_head(const struct gc_block *block)
{
	return (struct span){ block->span.start, GC_BLOCK_SIZE };
}

void read_only_add_block(struct fallow_heap *heap, const struct gc_block *block)
{
	if (heap_is_small(heap) && !heap->spaces.condemned)
		heap->spaces.has_unmarked_read_only = true;
	else
		gc_bitmap_set(GC_MARKED, read_only_head(block));
}

void read_only_unmark_block(const struct gc_block *block)
{
	if (!gc_bitmap_test(GC_MARKED, block->span.start))
		return;
	gc_bitmap_clear(GC_MARKED, read_only_head(block));
	gc_metadata_discard_bits(GC_MARKED, read_only_head(block));
}

void read_only_begin_marking(struct fallow_heap *heap)
{
	if (!heap->spaces.has_unmarked_read_only)
		return;
	heap->spaces.has_unmarked_read_only = false;
	gc_for_each_block(block, &heap->blocks) {
		if (gc_block_is_immortal(block))
			gc_bitmap_set(GC_MARKED, read_only_head(block));
	}
}

void read_only_end_marking(struct fallow_heap *heap)
{
	ASSERT(!heap->spaces.condemned);
	if (!heap_is_small(heap))
		return;
	gc_for_each_block(block, &heap->blocks) {
		if (!gc_block_is_immortal(block))
			continue;
		read_only_unmark_block(block);
		heap->spaces.has_unmarked_read_only = true;
	}
}
