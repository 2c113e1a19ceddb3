/* SPDX-License-Identifier: MIT */
/* Blocks: the descriptors that tile a code space, and the map from an address to them. */
#ifndef FALLOW_CODE_BLOCK_H
#define FALLOW_CODE_BLOCK_H

#include <fallow/code.h>

#include "base/atomic.h"
#include "base/list.h"
#include "base/span.h"

/* A cache line, so that writing one block never disturbs a core that is running another. */
#define GRANULE ((size_t)64)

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

/* A spare descriptor, for @span. */
struct block *blocks_take(struct blocks *blocks, struct span span, enum block_state state);

/* Takes a block out of the map, and keeps its descriptor as a spare. */
void blocks_drop(struct blocks *blocks, struct block *block);

/* The block that the map has at @address, or NULL. */
struct block *blocks_at(const struct blocks *blocks, const char *address);

/* The published block that has @address among its bytes, or NULL. */
struct block *blocks_find(const struct blocks *blocks, const char *address);

/* In the order of their addresses. */
#define blocks_for_each(block, blocks)                                                \
	for (struct block *block = blocks_at(blocks, (blocks)->covered.start); block; \
	     (block) = blocks_at(blocks, span_end(block_span(block))))

#endif
