/* SPDX-License-Identifier: MIT */
/*
 * Slabs: regions cut into blocks of one class. A bitmap after the descriptor says which are free.
 * Nothing is stored in a free block, so its page can go back to the kernel, and handing it out or
 * taking it back touches none of its cache lines. The lock of a slab's central free list guards it.
 */
#ifndef FALLOW_MALLOC_SLAB_H
#define FALLOW_MALLOC_SLAB_H

#include "base/threads/atomic.h"
#include "malloc/class.h"

struct slab {
	struct region region;
	struct central *central;
	uint64_t returned_pages; /* a bit for each page that has gone back to the kernel */
	uint32_t epoch;		 /* the central free list's, when a block was last taken or put */
	uint16_t first_offset;
	uint16_t capacity;
	uint16_t free_count;
	uint16_t lowest_word;  /* no earlier word of the bitmap has a free block */
	uint16_t first_unused; /* blocks from here on have never been taken, and hold zeros */
	bool is_purged;	       /* it is on CENTRAL_PURGED */
	uint64_t free_map[];
};

/* A class with what it takes to find a block's place in a slab without dividing. */
struct slab_class {
	uint32_t class;
	uint32_t size;
	uint64_t reciprocal;
};

struct slab_class slab_class(size_t class);

/* Makes a slab of free blocks. The more @siblings in its central free list, the larger it is. */
struct slab *slab_create(const struct slab_class *class, const struct target *target,
			 size_t siblings);

void slab_destroy(struct slab *slab);

/* Hands out up to @count blocks in rising order, storing them downwards from just below @end. */
size_t slab_take(struct slab *slab, const struct slab_class *class, void **end, size_t count);

/* Whether the next block to be handed out is known to hold only zeros. */
bool slab_next_is_zero(const struct slab *slab, const struct slab_class *class);

/* Takes back blocks from the front of @blocks for as long as they are this slab's. */
size_t slab_put(struct slab *slab, const struct slab_class *class, void *const *blocks,
		size_t count);

bool slab_block_is_free(const struct slab *slab, const struct slab_class *class, const char *block);

/* A bit for each resident page that holds only free blocks. */
uint64_t slab_spare_pages(const struct slab *slab, const struct slab_class *class);

/* Gives those pages back to the kernel, and returns their bytes. */
size_t slab_return_spare_pages(struct slab *slab, const struct slab_class *class);

size_t slab_returned_bytes(const struct slab *slab);

/* Bytes of returned pages that were handed out again, or left for another region to fault in. */
extern _Atomic size_t slab_refilled_bytes;

void slab_check(const struct slab *slab, const struct slab_class *class);

static inline struct slab *slab_of_region(struct region *region)
{
	return container_of(region, struct slab, region);
}

#endif
