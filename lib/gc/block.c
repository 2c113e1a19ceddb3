/* SPDX-License-Identifier: MIT */
/* Enters blocks in the side metadata, and finds them there. */
#include "gc/block.h"

#include "base/threads/fork.h"
#include "gc/bitmap.h"
#include "numa/policy.h"
#include "profile/sampler.h"
#include "region/region.h"
#include "uffd/mode.h"

int gc_blocks_init(struct gc_blocks *blocks)
{
	fork_notice();
	fallow_announce();
	fallow_numa_start();
	sampler_start();
	list_init(&blocks->all);
	return gc_metadata_open();
}

struct gc_block *gc_block_find(const struct gc_blocks *blocks, uintptr_t address)
{
	struct gc_leaf *leaf = gc_metadata_find(address);
	struct gc_block *block = leaf ? &leaf->blocks[gc_block_index((void *)address)] : NULL;

	if (!block || __atomic_load_n(&block->owner, __ATOMIC_RELAXED) != blocks)
		return NULL;
	return span_contains(block->first->span, (void *)address) ? block->first : NULL;
}

struct region *gc_block_allocate_region(const struct region_request *request)
{
	struct region *region;

	ASSERT(request->alignment == GC_BLOCK_SIZE);
	fork_notice();
	region = region_allocate(request);
	if (region && gc_metadata_cover(region->span)) {
		region_free(region);
		return NULL;
	}
	return region;
}

static void gc_block_set_owner(struct gc_block *block, struct gc_blocks *owner)
{
	for (char *at = block->span.start; at < span_end(block->span); at += GC_BLOCK_SIZE) {
		gc_block_of(at)->first = block;
		__atomic_store_n(&gc_block_of(at)->owner, owner, __ATOMIC_RELEASE);
	}
}

/* The descriptor is not assigned whole, since another heap's search may be reading its owner. */
struct gc_block *gc_block_add(struct gc_blocks *blocks, struct region *region,
			      enum fallow_space space, size_t huge_size)
{
	struct gc_block *block = gc_block_of(region->span.start);

	ASSERT(!block->owner && !block->is_tracked && !block->overflow);
	block->span = (struct span){ region->span.start, huge_size ? huge_size : GC_BLOCK_SIZE };
	block->region = region;
	block->live = 0;
	block->space = space;
	block->is_huge = huge_size;
	gc_block_set_owner(block, blocks);
	list_push_back(&blocks->all, &block->link);
	blocks->committed += block->span.size;
	blocks->peak = size_max(blocks->peak, blocks->committed);
	return block;
}

void gc_block_shorten(struct gc_block *block, size_t size)
{
	ASSERT(block->is_huge && !block->is_tracked && size && size <= block->span.size);
	for (size_t at = align_up(size, GC_BLOCK_SIZE); at < block->span.size; at += GC_BLOCK_SIZE)
		__atomic_store_n(&gc_block_of(block->span.start + at)->owner, NULL,
				 __ATOMIC_RELEASE);
	block->owner->committed -= block->span.size - size;
	block->span.size = size;
}

static bool gc_block_has_bits(const struct gc_block *block, enum gc_bitmap bitmap)
{
	const struct span first = { block->span.start, GC_BLOCK_SIZE };

	return gc_bitmap_find(bitmap, first, true) != span_end(first);
}

struct region *gc_block_remove(struct gc_block *block)
{
	ASSERT(!block->is_tracked && !block->overflow && !block->is_reached);
	ASSERT(!*gc_candidate_of(block->span.start));
	ASSERT(!gc_block_has_bits(block, GC_ALLOCATED) && !gc_block_has_bits(block, GC_MARKED));
	block->owner->committed -= block->span.size;
	list_remove(&block->link);
	*gc_generation_of(block->span.start) = GC_OLD;
	*gc_role_of(block->span.start) = GC_ROLE_NONE;
	*gc_is_shared_of(block->span.start) = false;
	relaxed_store(gc_cohort_of(block->span.start), 0);
	gc_block_set_owner(block, NULL);
	return block->region;
}

void gc_blocks_check(const struct gc_blocks *blocks, uintptr_t condemned)
{
	size_t committed = 0;

	gc_for_each_block(block, blocks) {
		REQUIRE(list_link_is_sound(&block->link) && block->live <= block->span.size);
		REQUIRE(gc_block_find(blocks, (uintptr_t)span_end(block->span) - 1) == block);
		REQUIRE(block->region->span.start == block->span.start);
		REQUIRE(*gc_role_of(block->span.start) == GC_ROLE_NONE && !block->overflow);
		if (!condemned || relaxed_load(gc_cohort_of(block->span.start)) != condemned) {
			REQUIRE(!block->is_reached);
			REQUIRE(gc_block_is_immortal(block) ||
				!gc_block_has_bits(block, GC_MARKED));
		}
		REQUIRE(condemned || !gc_block_has_bits(block, GC_LISTED));
		committed += block->span.size;
	}
	REQUIRE(committed == blocks->committed && committed <= blocks->peak);
}
