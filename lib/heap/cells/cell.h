/* SPDX-License-Identifier: MIT */
/*
 * From any word to the cell that it points into.
 *
 * A tract is cut into leaves, and a run of leaves is a block of cells of one size and kind. The
 * tract's marks serve as two bitmaps, each with a bit at a cell's first granule. A cell is "used"
 * from its allocation until it dies, and "white" until a collection reaches it. So a free cell is
 * never marked, and one that stays marked is old.
 */
#ifndef FALLOW_HEAP_CELLS_CELL_H
#define FALLOW_HEAP_CELLS_CELL_H

#include "heap/atlas.h"
#include "heap/cells/cells.h"

/* In place of a leaf's granules: the cell is the whole of a huge tract. */
#define LEAF_HUGE UINT16_MAX

#define CELL_BITMAP_WORDS (TRACT_MARK_WORDS / 2)
#define CELL_WORD_SPAN (64 * CELL_GRANULE)

_Static_assert(CELL_BITMAP_WORDS *CELL_WORD_SPAN == TRACT_SIZE, "a bitmap covers its tract");
_Static_assert(TRACT_LEAVES == 64, "a word has a bit for each leaf");

struct cell {
	struct span span;
	struct atlas_sheet *sheet;
	struct leaf leaf;
};

/* A loop keeps its own copy in registers. */
struct cell_map {
	struct atlas_sheet *const *atlas;
	/* Around every tract that there has been. They only move apart, so they are read unlocked. */
	uintptr_t low;
	uintptr_t high;
};

extern struct cell_map cell_map;

static ALWAYS_INLINE struct leaf *cell_leaf_in(struct atlas_sheet *sheet, const char *address)
{
	return &sheet->leaves[(uintptr_t)address / LEAF_SIZE % ARRAY_SIZE(sheet->leaves)];
}

static inline struct leaf *cell_leaf(const char *address)
{
	return cell_leaf_in(atlas_sheet(address), address);
}

static ALWAYS_INLINE uint64_t *cell_whites_in(struct atlas_sheet *sheet, const char *start)
{
	return &sheet->marks[atlas_tract_index(start) * TRACT_MARK_WORDS +
			     (uintptr_t)start / CELL_WORD_SPAN % CELL_BITMAP_WORDS];
}

static inline uint64_t *cell_whites(const char *start)
{
	return cell_whites_in(atlas_sheet(start), start);
}

static inline uint64_t *cell_uses(const char *start)
{
	return cell_whites(start) + CELL_BITMAP_WORDS;
}

static ALWAYS_INLINE uint64_t cell_bit(const char *start)
{
	return UINT64_C(1) << (uintptr_t)start / CELL_GRANULE % 64;
}

/* The place of a cell, used or not. False if @word points into no block. */
static ALWAYS_INLINE bool cell_locate(const struct cell_map *map, uintptr_t word, struct cell *cell)
{
	char *const address = (char *)word;
	size_t offset;

	if (word - map->low >= map->high - map->low)
		return false;
	cell->sheet = map->atlas[word >> ATLAS_SHEET_SHIFT];
	if (unlikely(!cell->sheet))
		return false;
	cell->leaf = *cell_leaf_in(cell->sheet, address);
	if (unlikely(cell->leaf.granules - 1U >= LEAF_HUGE - 1U)) {
		if (!cell->leaf.granules)
			return false;
		cell->span = tract_of(address)->first->span;
		cell->sheet = atlas_sheet(cell->span.start);
		return true;
	}
	offset = word % LEAF_SIZE + cell->leaf.back * LEAF_SIZE;
	cell->span.size = cell->leaf.granules * CELL_GRANULE;
	cell->span.start =
		address - offset + (offset * cell->leaf.reciprocal >> 32) * cell->span.size;
	return true;
}

enum cell_state {
	CELL_ELSEWHERE, /* not in this heap's blocks */
	CELL_FREE,
	CELL_WHITE,
	CELL_MARKED,
};

static inline enum cell_state cell_examine(const void *address, struct cell *cell)
{
	const uint64_t *whites;

	if (!cell_locate(&cell_map, (uintptr_t)address, cell))
		return CELL_ELSEWHERE;
	whites = cell_whites_in(cell->sheet, cell->span.start);
	if (!(whites[CELL_BITMAP_WORDS] & cell_bit(cell->span.start)))
		return CELL_FREE;
	return *whites & cell_bit(cell->span.start) ? CELL_WHITE : CELL_MARKED;
}

static inline enum cell_state cell_state(const void *address)
{
	struct cell cell;

	return cell_examine(address, &cell);
}

#endif
