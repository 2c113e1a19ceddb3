/* SPDX-License-Identifier: MIT */
/* Good-fit allocation in constant time: bins that step by one to 16, then four to a doubling. */
#include "code/holes.h"

#include "base/geometry.h"

#define EXACT_SHIFT 4
#define STEPS_SHIFT 2

static size_t holes_bin(size_t units)
{
	unsigned int order;

	if (units < 1U << EXACT_SHIFT)
		return units;
	order = size_log2(units);
	return size_min((1U << EXACT_SHIFT) + ((order - EXACT_SHIFT) << STEPS_SHIFT) +
				(units >> (order - STEPS_SHIFT)) % (1U << STEPS_SHIFT),
			HOLE_BINS - 1);
}

struct hole_measure {
	enum hole_kind kind;
	size_t units;
};

static struct hole_measure holes_measure(const struct block *hole)
{
	const size_t pages = span_inside(block_span(hole), geometry_page()).size / geometry_page();

	return pages ? (struct hole_measure){ HOLE_PAGES, pages } :
		       (struct hole_measure){ HOLE_GAP, hole->granules };
}

static void holes_make(struct holes *holes, struct span span)
{
	struct hole_measure measure;
	struct block *hole;

	if (!span.size)
		return;
	hole = blocks_take(holes->blocks, span, BLOCK_HOLE);
	measure = holes_measure(hole);
	list_push_front(&holes->bins[measure.kind][holes_bin(measure.units)], &hole->link);
	holes->occupied[measure.kind] |= UINT64_C(1) << holes_bin(measure.units);
}

static struct span holes_unmake(struct holes *holes, struct block *hole)
{
	const struct hole_measure measure = holes_measure(hole);

	if (hole->link.next == hole->link.previous)
		holes->occupied[measure.kind] &= ~(UINT64_C(1) << holes_bin(measure.units));
	list_remove(&hole->link);
	blocks_drop(holes->blocks, hole);
	return block_span(hole);
}

void holes_init(struct holes *holes, struct blocks *blocks)
{
	*holes = (struct holes){ .blocks = blocks };
	for (size_t kind = 0; kind < HOLE_KINDS; kind++) {
		for (size_t bin = 0; bin < HOLE_BINS; bin++)
			list_init(&holes->bins[kind][bin]);
	}
	holes_make(holes, blocks->covered);
}

struct block *holes_find(const struct holes *holes, enum hole_kind kind, size_t size)
{
	const size_t units = kind == HOLE_GAP ? size / GRANULE :
						align_up(size, geometry_page()) / geometry_page();
	const size_t bin = holes_bin(units);
	const uint64_t larger = holes->occupied[kind] & ~UINT64_C(1) << bin;
	struct list *link;

	/* Holes in the size's own bin may be too small, so it is searched only as a last resort. */
	list_for_each(link, &holes->bins[kind][bin]) {
		if (holes_measure(block_of_link(link)).units >= units)
			return block_of_link(link);
		if (larger || kind == HOLE_GAP)
			break;
	}
	return larger ? block_of_link(holes->bins[kind][__builtin_ctzl(larger)].next) : NULL;
}

struct block *holes_take(struct holes *holes, struct block *hole, struct span part,
			 enum block_state state)
{
	const struct span whole = holes_unmake(holes, hole);

	holes_make(holes, span_between(whole.start, part.start));
	holes_make(holes, span_between(span_end(part), span_end(whole)));
	return blocks_take(holes->blocks, part, state);
}

static size_t holes_absorb(struct holes *holes, const char *address)
{
	struct block *block = blocks_at(holes->blocks, address);

	return block && relaxed_load(&block->state) == BLOCK_HOLE ?
		       holes_unmake(holes, block).size :
		       0;
}

struct span holes_add(struct holes *holes, struct block *block)
{
	const struct span freed = block_span(block);
	const size_t below = holes_absorb(holes, freed.start - 1);
	const size_t above = holes_absorb(holes, span_end(freed));
	const struct span hole = { freed.start - below, below + freed.size + above };

	blocks_drop(holes->blocks, block);
	holes_make(holes, hole);
	return hole;
}
