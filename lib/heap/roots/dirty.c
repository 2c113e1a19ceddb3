/* SPDX-License-Identifier: MIT */
/* Decides which of a barrier-free heap's blocks are tracked, and when tracking is not worth its cost. */
#include "heap/roots/dirty.h"

#include "base/kernel/geometry.h"
#include "heap/spaces/block.h"

/* Past this much, and this share of the old objects, faults and rescans cost more than marking all. */
#define WRITTEN_FREE (16 * MIB)
#define WRITTEN_SHARE 4

#define REST_LEAST 8

static bool dirty_may_refer_to_young(const struct gc_block *block)
{
	if (block->space == FALLOW_SPACE_YOUNG || gc_block_is_immortal(block) ||
	    block_is_dead_huge(block))
		return false;
	return !block->is_huge || object_class((void *)block->span.start)->has_slots;
}

static bool dirty_add(struct span pages, void *data)
{
	struct vector *runs = data;

	if (!vector_reserve(runs, 2))
		return false;
	runs->words[runs->count++] = (uintptr_t)pages.start;
	runs->words[runs->count++] = pages.size;
	return true;
}

/* Returns whether the list is complete. */
static bool dirty_list_pages(struct fallow_heap *heap)
{
	struct roots *roots = &heap->roots;

	if (!gc_written_scan(&roots->written, dirty_add, &roots->dirty_pages)) {
		gc_written_close(&roots->written);
		return false;
	}
	gc_for_each_block(block, &heap->blocks) {
		if (!block->is_tracked && dirty_may_refer_to_young(block) &&
		    !dirty_add(block->span, &roots->dirty_pages))
			return false;
	}
	return true;
}

static void dirty_judge(struct fallow_heap *heap, size_t bytes)
{
	struct gc_written *written = &heap->roots.written;

	if (bytes <= size_max(WRITTEN_FREE, spaces_occupied(&heap->spaces) / WRITTEN_SHARE)) {
		written->last_rest -= written->last_rest > 0;
		return;
	}
	gc_written_back_off(written, REST_LEAST);
	heap->roots.remembered.is_incomplete = true;
}

uint64_t dirty_gather(struct fallow_heap *heap, enum fallow_collection kind)
{
	const uint64_t started_at = clock_now();
	struct roots *roots = &heap->roots;
	size_t bytes = 0;

	heap_assert_stopped(heap);
	roots->remembered.is_incomplete |=
		!gc_written_is_sound(&roots->written) || roots->written.rest;
	vector_clear(&roots->dirty_pages);
	if (kind != FALLOW_COLLECT_YOUNG || roots->remembered.is_incomplete)
		return 0;
	roots->remembered.is_incomplete = !dirty_list_pages(heap);
	for (size_t i = 1; i < roots->dirty_pages.count; i += 2)
		bytes += roots->dirty_pages.words[i];
	/* Only a young collection moves survivors to another node. */
	if (!roots->remembered.is_incomplete && block_may_be_promoted(heap))
		dirty_judge(heap, bytes);
	/* Arming takes as long again. */
	return 2 * (clock_now() - started_at) + bytes / geometry_page() * GC_WRITE_FAULT_COST;
}

void dirty_arm(struct fallow_heap *heap)
{
	struct gc_written *written = &heap->roots.written;

	/* During a rest the budget is all the headroom, and in that time any program writes too much. */
	if (written->rest == 1)
		gc_pacer_reset_nursery(&heap->pacer);
	if (!written->rest || !--written->rest)
		gc_written_track(written, dirty_may_refer_to_young);
}
