/* SPDX-License-Identifier: MIT */
/* A heap's blocks. Each lies on a region of its own. */
#ifndef FALLOW_GC_BLOCK_H
#define FALLOW_GC_BLOCK_H

#include "gc/metadata.h"

/* The body may remove the block. */
#define gc_for_each_block(block, blocks)                                                     \
	for (struct gc_block *block = gc_block_after(blocks, &(blocks)->all), *block##_next; \
	     (block) && (block##_next = gc_block_after(blocks, &(block)->link), true);       \
	     (block) = block##_next)

static inline struct gc_block *gc_block_after(const struct gc_blocks *blocks,
					      const struct list *link)
{
	return link->next == &blocks->all ? NULL : container_of(link->next, struct gc_block, link);
}

static inline bool gc_block_is_immortal(const struct gc_block *block)
{
	return block->space == FALLOW_SPACE_READ_ONLY || block->space == FALLOW_SPACE_SNAPSHOT;
}

/* Also starts the parts of the library that any heap needs. Returns 0 or a negative errno. */
int gc_blocks_init(struct gc_blocks *blocks);

/* The one of @blocks around any @address, or NULL. Other heaps may be changing theirs meanwhile. */
struct gc_block *gc_block_find(const struct gc_blocks *blocks, uintptr_t address);

/* A region for a block, with side metadata; or NULL. */
struct region *gc_block_allocate_region(const struct region_request *request);

/* Makes an empty block of @region: for a huge object if @huge_size, a whole number of pages, is not 0. */
struct gc_block *gc_block_add(struct gc_blocks *blocks, struct region *region,
			      enum fallow_space space, size_t huge_size);

/* Shortens a huge block that is not tracked to @size, and leaves its region as it is. */
void gc_block_shorten(struct gc_block *block, size_t size);

/* The block's bits must be clear. Returns its region. */
struct region *gc_block_remove(struct gc_block *block);

/*
 * Aborts unless the descriptors agree with each other, and no collection has left anything in them.
 * @condemned is the cohort that is being marked, or 0.
 */
void gc_blocks_check(const struct gc_blocks *blocks, uintptr_t condemned);

#endif
