/* SPDX-License-Identifier: MIT */
/* Block metadata: what a block of cells knows about its pages and slabs. It lies in its region's descriptor. */
#ifndef FALLOW_LIBGC_SPACE_META_H
#define FALLOW_LIBGC_SPACE_META_H

#include "libgc/space/slab.h"
#include "libgc/space/state.h"

struct block_meta {
	struct region region; /* its link is in the bin of the longest free run */

	/* A bit for each page. */
	uint64_t free;
	uint64_t dirty; /* may hold other than zeros */

	/* A bit for each slab, at its first page. */
	uint64_t slabs;
	uint64_t has_old; /* has marked cells with pointers */
	uint64_t partial; /* is in its class's queue, unless the block is closed */
	uint64_t opaque;
	uint64_t rooted;
	uint64_t refilled; /* has handed out cells since the last full collection began */

	/* As of the last sweep. */
	size_t scanned; /* live bytes that may be pointers */
	size_t holes;	/* bytes in the partial slabs' free cells */

	size_t binned;	  /* free bytes, if it is in a bin */
	bool has_changed; /* since the last sweep */
	bool is_closed;	  /* nothing is allocated here, since its writes are tracked */
	char *next_partial[GC_BLOCK_PAGES];
};

/* A larger cell has a huge block to itself. */
#define META_CELL_MAX (GC_BLOCK_SIZE / 3 * 2 / WORD * WORD)

_Static_assert(sizeof(struct block_meta) <= META_CELL_MAX / REGION_GRAIN * REGION_DESCRIPTOR_BYTES,
	       "it fits in the descriptor of the least block");

static inline struct block_meta *meta_of(const struct gc_block *block)
{
	return container_of(block->region, struct block_meta, region);
}

/* These three take the start of a cell or a slab. */

static inline struct block_meta *meta_around(const char *start)
{
	return meta_of(gc_block_of(start));
}

static inline size_t meta_index(const char *start)
{
	return (uintptr_t)start % GC_BLOCK_SIZE / GC_PAGE_SIZE;
}

static inline uint64_t meta_bit(const char *start)
{
	return UINT64_C(1) << meta_index(start);
}

/* The page of the lowest of @bits. */
static inline char *meta_first(const struct block_meta *meta, uint64_t bits)
{
	return meta->region.span.start + (size_t)__builtin_ctzl(bits) * GC_PAGE_SIZE;
}

void meta_init(void);

/* Bytes of blocks, less the free pages that can be used. */
size_t meta_occupied(void);

struct new_slab {
	struct span span; /* empty if there is no room */
	bool is_zeroed;
	bool took_block;
};

/* Makes a slab of free cells: of @class, or if that is NULL, a single one of at least @size. */
struct new_slab meta_make_slab(const struct cell_class *class, size_t size, unsigned int kind);

/* The slab's bits must be clear. The block is left where it was among the bins. */
void meta_free_slab(struct block_meta *meta, struct span slab);
void meta_rebin(struct block_meta *meta);

/* The block's bits must be clear. */
void meta_release(struct gc_block *block);

/* Gives the block's free pages back to the kernel. */
void meta_return_pages(struct block_meta *meta);

void meta_check(const struct gc_block *block);

#endif
