/* SPDX-License-Identifier: MIT */
/*
 * From any word to the cell that it points into.
 *
 * A slab is a run of a block's pages, with cells of one size and kind. A cell is at least two words, so the room of
 * one of a block's bitmaps holds two here, each with a bit at a cell's first granule. A cell is *allocated* until
 * it dies, and *white* until a collection marks it. A free cell is never white, so marking needs only that one bit.
 * Marks stick: a cell that is allocated and not white is old.
 */
#ifndef FALLOW_LIBGC_SPACE_CELL_H
#define FALLOW_LIBGC_SPACE_CELL_H

#include "gc/block.h"
#include "libgc/space/cells.h"

/* In place of a page's granules: the cell is the whole of a huge block. */
#define PAGE_HUGE UINT16_MAX

#define CELL_BITMAP_WORDS (GC_BITMAP_WORDS / 2)
#define CELL_WORD_SPAN (64 * CELL_GRANULE)

_Static_assert(CELL_BITMAP_WORDS *CELL_WORD_SPAN == GC_BLOCK_SIZE, "a bitmap covers its block");
_Static_assert(GC_BLOCK_PAGES == 64, "a word has a bit for each page");

struct cell {
	struct span span;
	struct gc_leaf *leaf;
	struct gc_page page;
};

/* A loop keeps its own copy in registers. */
struct cell_map {
	struct gc_leaf *const *leaves;
	/* Bounds around every block that there has been. They only move apart, so they are read unlocked. */
	uintptr_t low;
	uintptr_t high;
};

extern struct cell_map cell_map;

static ALWAYS_INLINE struct gc_page *cell_page_in(struct gc_leaf *leaf, const char *address)
{
	return &leaf->pages[(uintptr_t)address / GC_PAGE_SIZE % ARRAY_SIZE(leaf->pages)];
}

static inline struct gc_page *cell_page(const char *address)
{
	return cell_page_in(gc_leaf_of(address), address);
}

/* For a background marker: a slab may be being made there. */
static inline struct gc_page cell_page_peek(const char *address)
{
	struct gc_page page;

	__atomic_load(cell_page(address), &page, __ATOMIC_ACQUIRE);
	return page;
}

static ALWAYS_INLINE uint64_t *cell_whites_in(struct gc_leaf *leaf, const char *start)
{
	return &leaf->bitmaps[GC_ALLOCATED][gc_block_index(start) * GC_BITMAP_WORDS +
					    (uintptr_t)start / CELL_WORD_SPAN % CELL_BITMAP_WORDS];
}

static inline uint64_t *cell_whites(const char *start)
{
	return cell_whites_in(gc_leaf_of(start), start);
}

static inline uint64_t *cell_allocated(const char *start)
{
	return cell_whites(start) + CELL_BITMAP_WORDS;
}

static ALWAYS_INLINE uint64_t cell_bit(const char *start)
{
	return UINT64_C(1) << (uintptr_t)start / CELL_GRANULE % 64;
}

/* The place of a cell, allocated or not. False if @word points into no slab. If @is_racy, one may be being made there. */
static ALWAYS_INLINE bool cell_locate_as(const struct cell_map *map, uintptr_t word,
					 struct cell *cell, bool is_racy)
{
	char *const address = (char *)word;
	size_t offset;

	if (word - map->low >= map->high - map->low)
		return false;
	cell->leaf = map->leaves[word >> GC_LEAF_SHIFT];
	if (unlikely(!cell->leaf))
		return false;
	if (is_racy)
		__atomic_load(cell_page_in(cell->leaf, address), &cell->page, __ATOMIC_RELAXED);
	else
		cell->page = *cell_page_in(cell->leaf, address);
	if (unlikely(cell->page.granules - 1U >= PAGE_HUGE - 1U)) {
		if (!cell->page.granules)
			return false;
		if (is_racy)
			acquire_fence();
		cell->span = gc_block_of(address)->first->span;
		cell->leaf = gc_leaf_of(cell->span.start);
		return true;
	}
	offset = word % GC_PAGE_SIZE + cell->page.back * GC_PAGE_SIZE;
	cell->span.size = cell->page.granules * CELL_GRANULE;
	cell->span.start =
		address - offset + (offset * cell->page.reciprocal >> 32) * cell->span.size;
	return true;
}

static ALWAYS_INLINE bool cell_locate(const struct cell_map *map, uintptr_t word, struct cell *cell)
{
	return cell_locate_as(map, word, cell, false);
}

enum cell_state {
	CELL_ELSEWHERE, /* not in this heap's slabs */
	CELL_FREE,
	CELL_WHITE,
	CELL_MARKED,
};

static inline enum cell_state cell_examine(const void *address, struct cell *cell)
{
	const uint64_t *whites;

	if (!cell_locate(&cell_map, (uintptr_t)address, cell))
		return CELL_ELSEWHERE;
	whites = cell_whites_in(cell->leaf, cell->span.start);
	if (!(whites[CELL_BITMAP_WORDS] & cell_bit(cell->span.start)))
		return CELL_FREE;
	return __atomic_load_n(whites, __ATOMIC_RELAXED) & cell_bit(cell->span.start) ? CELL_WHITE :
											CELL_MARKED;
}

static inline enum cell_state cell_state(const void *address)
{
	struct cell cell;

	return cell_examine(address, &cell);
}

#endif
