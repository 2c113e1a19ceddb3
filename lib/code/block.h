/* SPDX-License-Identifier: MIT */
/* Blobs of machine code: the descriptors that tile a code space, and the map from addresses to them. */
#ifndef FALLOW_CODE_BLOCK_H
#define FALLOW_CODE_BLOCK_H

#include <fallow/code.h>

#include "base/data/list.h"
#include "base/data/span.h"
#include "base/message.h"
#include "base/threads/atomic.h"

/* A cache line, so that writing one blob never disturbs a core that is running another. */
#define GRANULE ((size_t)64)

/* Descriptors are allocated this many at a time. */
#define BATCH_BLOCKS 256

enum __attribute__((packed)) block_state {
	BLOCK_SPARE, /* an unused descriptor */
	BLOCK_HOLE,
	BLOCK_RUN, /* fresh pages that a scope keeps for its next blobs */
	BLOCK_RESERVED,
	BLOCK_ABANDONED, /* freed while its scope is open */
	BLOCK_FAILED,	 /* its scope could not publish it */
	BLOCK_PUBLISHED,
	BLOCK_OWNED, /* published, and owned by a code object */
};

struct block {
	struct fallow_code public;
	struct fallow_code_space *space;
	struct list link; /* in a bin, a scope, a heap or the spares, according to @state */
	uint32_t number;
	uint32_t granules;
	_Atomic enum block_state state;
	uint8_t bin; /* a hole's */
};

/*
 * Descriptors are numbered from 1 and last as long as their space, so a search without the lock can
 * always read one. The map has an entry for each granule. A blob with code has its number in all of
 * its entries, and a hole or a run only in its first and last. Other entries are 0.
 */
struct blocks {
	struct span covered;
	_Atomic uint32_t *map;
	struct block **batches;
	size_t batch_count;
	struct list spares;
};

static inline struct block *block_of(const struct fallow_code *code)
{
	return container_of(code, struct block, public);
}

static inline struct block *block_of_link(struct list *link)
{
	return container_of(link, struct block, link);
}

static inline struct span block_span(const struct block *block)
{
	return (struct span){ (char *)block->public.start, block->granules * GRANULE };
}

static inline bool block_is_published(const struct block *block)
{
	/* Pairs with the release in scope_publish(). */
	return atomic_load_explicit(&block->state, memory_order_acquire) >= BLOCK_PUBLISHED;
}

int blocks_init(struct blocks *blocks, struct span covered);
void blocks_destroy(struct blocks *blocks);

/* The rest need the space's lock, except blocks_at() and blocks_find(). */

/* Ensures two spare descriptors, which is enough to cut a blob out of a hole. */
bool blocks_stock(struct blocks *blocks, struct fallow_code_space *space);

static inline _Atomic uint32_t *blocks_entry(const struct blocks *blocks, const char *address)
{
	ASSERT(span_contains(blocks->covered, address));
	return &blocks->map[(size_t)(address - blocks->covered.start) / GRANULE];
}

/* The release pairs with the acquire in blocks_at(), which goes on to read the batch's address. */
static inline void blocks_enter(const struct blocks *blocks, struct span span,
				enum block_state state, uint32_t number)
{
	_Atomic uint32_t *first = blocks_entry(blocks, span.start);
	const size_t last = span.size / GRANULE - 1;

	ASSERT(span.size && !(span.size % GRANULE) && !((uintptr_t)span.start % GRANULE));
	atomic_store_explicit(&first[0], number, memory_order_release);
	for (size_t i = 1; state >= BLOCK_RESERVED && i < last; i++)
		atomic_store_explicit(&first[i], number, memory_order_release);
	atomic_store_explicit(&first[last], number, memory_order_release);
}

static inline void block_set_span(struct block *block, struct span span)
{
	__atomic_store_n(&block->public.start, span.start, __ATOMIC_RELAXED);
	block->granules = (uint32_t)(span.size / GRANULE);
}

/* Takes a spare descriptor, and enters it in the map for @span. */
static inline struct block *blocks_take(struct blocks *blocks, struct span span,
					enum block_state state)
{
	struct block *block = block_of_link(blocks->spares.next);

	ASSERT(!list_is_empty(&blocks->spares) && relaxed_load(&block->state) == BLOCK_SPARE);
	list_remove(&block->link);
	block_set_span(block, span);
	relaxed_store(&block->state, state);
	blocks_enter(blocks, span, state, block->number);
	return block;
}

/* For a hole or a run. Nothing else in the map may overlap @span. */
static inline void blocks_resize(const struct blocks *blocks, struct block *block, struct span span)
{
	ASSERT(relaxed_load(&block->state) == BLOCK_HOLE ||
	       relaxed_load(&block->state) == BLOCK_RUN);
	blocks_enter(blocks, block_span(block), BLOCK_HOLE, 0);
	block_set_span(block, span);
	blocks_enter(blocks, span, BLOCK_HOLE, block->number);
}

/* Takes a blob out of the map, and keeps its descriptor as a spare. */
static inline void blocks_drop(struct blocks *blocks, struct block *block)
{
	blocks_enter(blocks, block_span(block), relaxed_load(&block->state), 0);
	relaxed_store(&block->state, BLOCK_SPARE);
	list_push_front(&blocks->spares, &block->link);
}

/* The blob that the map has at @address, or NULL. */
static inline struct block *blocks_at(const struct blocks *blocks, const char *address)
{
	uint32_t number = 0;

	if (span_contains(blocks->covered, address))
		number = atomic_load_explicit(blocks_entry(blocks, address), memory_order_acquire);
	return number ? &blocks->batches[number / BATCH_BLOCKS][number % BATCH_BLOCKS] : NULL;
}

/* The published blob that has @address among its bytes, or NULL. */
struct block *blocks_find(const struct blocks *blocks, const char *address);

#endif
