/* SPDX-License-Identifier: MIT */
/* Only sweeping releases a block that was there when marking ended, and new blocks join the list at its end. */
#include "heap/collectors/lazy.h"

#include "heap/collectors/compact.h"
#include "heap/spaces/block.h"

void lazy_begin(struct fallow_heap *heap)
{
	struct gc_blocks *blocks = &heap->blocks;

	heap_assert_stopped(heap);
	ASSERT(!heap->spaces.nursery);
	heap->spaces.condemned = 0;
	space_forget_holes(&heap->spaces.of[FALLOW_SPACE_OLD]);
	space_forget_holes(&heap->spaces.of[FALLOW_SPACE_NON_MOVABLE]);
	heap->collectors.lazy = (struct lazy_sweep){ .next = gc_block_after(blocks, &blocks->all) };
	if (heap->collectors.lazy.next)
		heap->collectors.lazy.last =
			container_of(blocks->all.previous, struct gc_block, link);
}

bool lazy_sweep(struct fallow_heap *heap, size_t blocks)
{
	struct lazy_sweep *lazy = &heap->collectors.lazy;

	heap_assert_owned(heap);
	/* Releasing a tracked block uses the tracker's fds, which the host may have closed since the last pause. */
	if (lazy->next)
		gc_written_is_sound(&heap->roots.written);
	for (struct gc_block *block; blocks && (block = lazy->next); blocks--) {
		lazy->next =
			block == lazy->last ? NULL : gc_block_after(&heap->blocks, &block->link);
		if (!gc_block_is_immortal(block) && block_sweep_concurrent(block))
			compact_count_swept(&lazy->gain, block);
	}
	return lazy->next;
}
