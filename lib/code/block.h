/* SPDX-License-Identifier: MIT */
/* Blocks: the descriptors that tile a code space, and the map from an address to them. */
#ifndef FALLOW_CODE_BLOCK_H
#define FALLOW_CODE_BLOCK_H

#include <fallow/code.h>

#include "base/data/list.h"
#include "base/data/span.h"
#include "base/threads/atomic.h"

/* A cache line, so that writing one block never disturbs a core that is running another. */
#define GRANULE ((size_t)64)

#define SHELF_BLOCKS 256

enum __attribute__((packed)) block_state {
	BLOCK_SPARE,
	BLOCK_HOLE,
	BLOCK_RUN, /* fresh pages that a scope keeps for its next blocks */
	BLOCK_RESERVED,
	BLOCK_ABANDONED, /* freed while its scope is open */
	BLOCK_FAILED,
	BLOCK_PUBLISHED,
	BLOCK_OWNED, /* by an object */
};

struct block {
	struct fallow_code public;
	struct fallow_code_space *space;
	struct list link; /* in a bin, a scope, a heap or the spares, as its state has it */
	uint32_t number;
	uint32_t granules;
	_Atomic enum block_state state;
	uint8_t bin; /* a hole's */
};

/*
 * Descriptors are numbered from 1, and last as long as their space, so that a search without the lock
 * can always read one. The map has the number of a block of code for each of its granules, that of
 * any other block for its first and last, and zeros elsewhere.
 */
struct blocks {
	struct span covered;
	_Atomic uint32_t *map;
	struct block **shelves;
	size_t shelf_count;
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
	/* Pairs with the release in scope_settle(). */
	return atomic_load_explicit(&block->state, memory_order_acquire) >= BLOCK_PUBLISHED;
}

int blocks_init(struct blocks *blocks, struct span covered);
void blocks_destroy(struct blocks *blocks);

/* The rest need the space's lock, but for blocks_find(). */

/* Makes sure of two spare descriptors, which are all that taking a block out of another needs. */
bool blocks_stock(struct blocks *blocks, struct fallow_code_space *space);

static inline _Atomic uint32_t *blocks_entry(const struct blocks *blocks, const char *address)
{
	return &blocks->map[(size_t)(address - blocks->covered.start) / GRANULE];
}

/* The release pairs with the acquire in blocks_at(), which goes on to read the shelf's address. */
static inline void blocks_enter(const struct blocks *blocks, struct span span,
				enum block_state state, uint32_t number)
{
	_Atomic uint32_t *first = blocks_entry(blocks, span.start);
	const size_t last = span.size / GRANULE - 1;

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

/* A spare descriptor, for @span. */
static inline struct block *blocks_take(struct blocks *blocks, struct span span,
					enum block_state state)
{
	struct block *block = block_of_link(blocks->spares.next);

	list_remove(&block->link);
	block_set_span(block, span);
	relaxed_store(&block->state, state);
	blocks_enter(blocks, span, state, block->number);
	return block;
}

/* For a block that has no code. Nothing else in the map may overlap @span. */
static inline void blocks_resize(const struct blocks *blocks, struct block *block, struct span span)
{
	blocks_enter(blocks, block_span(block), BLOCK_HOLE, 0);
	block_set_span(block, span);
	blocks_enter(blocks, span, BLOCK_HOLE, block->number);
}

/* Takes a block out of the map, and keeps its descriptor as a spare. */
static inline void blocks_drop(struct blocks *blocks, struct block *block)
{
	blocks_enter(blocks, block_span(block), relaxed_load(&block->state), 0);
	relaxed_store(&block->state, BLOCK_SPARE);
	list_push_front(&blocks->spares, &block->link);
}

/* The block that the map has at @address, or NULL. */
static inline struct block *blocks_at(const struct blocks *blocks, const char *address)
{
	uint32_t number = 0;

	if (span_contains(blocks->covered, address))
		number = atomic_load_explicit(blocks_entry(blocks, address), memory_order_acquire);
	return number ? &blocks->shelves[number / SHELF_BLOCKS][number % SHELF_BLOCKS] : NULL;
}

/* The published block that has @address among its bytes, or NULL. */
struct block *blocks_find(const struct blocks *blocks, const char *address);

/* In the order of their addresses. */
#define blocks_for_each(block, blocks)                                                \
	for (struct block *block = blocks_at(blocks, (blocks)->covered.start); block; \
	     (block) = blocks_at(blocks, span_end(block_span(block))))

#endif
