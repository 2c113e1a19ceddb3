/* SPDX-License-Identifier: MIT */
/* Good-fit allocation in constant time: bins that step by one to 16, then four to a doubling. */
#include "code/holes.h"

#include "base/kernel/geometry.h"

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

static inline struct hole_measure holes_measure(struct span span)
{
	const size_t pages = span_inside(span, geometry_page()).size / geometry_page();

	return pages ? (struct hole_measure){ HOLE_PAGES, pages } :
		       (struct hole_measure){ HOLE_GAP, span.size / GRANULE };
}

/* Bins are numbered through both kinds. */
static inline uint8_t holes_bin_for(struct span span)
{
	const struct hole_measure measure = holes_measure(span);

	return (uint8_t)((size_t)measure.kind * HOLE_BINS + holes_bin(measure.units));
}

static void holes_file(struct holes *holes, struct blob *hole, uint8_t bin)
{
	hole->bin = bin;
	list_push_front(&holes->bins[bin / HOLE_BINS][bin % HOLE_BINS], &hole->link);
	holes->occupied[bin / HOLE_BINS] |= UINT64_C(1) << bin % HOLE_BINS;
}

static void holes_unfile(struct holes *holes, struct blob *hole)
{
	ASSERT(relaxed_load(&hole->state) == BLOB_HOLE && list_link_is_sound(&hole->link));
	if (hole->link.next == hole->link.previous)
		holes->occupied[hole->bin / HOLE_BINS] &= ~(UINT64_C(1) << hole->bin % HOLE_BINS);
	list_remove(&hole->link);
}

static void holes_make(struct holes *holes, struct span span)
{
	holes_file(holes, blobs_take(holes->blobs, span, BLOB_HOLE), holes_bin_for(span));
}

static void holes_unmake(struct holes *holes, struct blob *hole)
{
	holes_unfile(holes, hole);
	blobs_drop(holes->blobs, hole);
}

/* A large hole seldom changes its bin. */
static inline void holes_resize(struct holes *holes, struct blob *hole, struct span span)
{
	const uint8_t bin = holes_bin_for(span);

	blobs_resize(holes->blobs, hole, span);
	if (bin == hole->bin)
		return;
	holes_unfile(holes, hole);
	holes_file(holes, hole, bin);
}

void holes_init(struct holes *holes, struct blobs *blobs)
{
	*holes = (struct holes){ .blobs = blobs };
	for (size_t kind = 0; kind < HOLE_KINDS; kind++) {
		for (size_t bin = 0; bin < HOLE_BINS; bin++)
			list_init(&holes->bins[kind][bin]);
	}
	holes_make(holes, blobs->covered);
}

struct blob *holes_find(const struct holes *holes, enum hole_kind kind, size_t size)
{
	const size_t units = kind == HOLE_GAP ? size / GRANULE :
						align_up(size, geometry_page()) / geometry_page();
	const size_t bin = holes_bin(units);
	const uint64_t larger = holes->occupied[kind] & ~UINT64_C(1) << bin;

	/* Holes in the size's own bin may be too small, so it is searched only as a last resort. */
	list_for_each(hole, &holes->bins[kind][bin], struct blob, link) {
		if (holes_measure(blob_span(hole)).units >= units)
			return hole;
		if (larger || kind == HOLE_GAP)
			break;
	}
	return larger ? blob_of_link(holes->bins[kind][__builtin_ctzl(larger)].next) : NULL;
}

struct blob *holes_take(struct holes *holes, struct blob *hole, struct span part,
			enum blob_state state)
{
	const struct span whole = blob_span(hole);

	ASSERT(whole.start <= part.start && span_end(part) <= span_end(whole));
	if (span_end(part) < span_end(whole))
		holes_resize(holes, hole, span_between(span_end(part), span_end(whole)));
	else
		holes_unmake(holes, hole);
	if (whole.start < part.start)
		holes_make(holes, span_between(whole.start, part.start));
	return blobs_take(holes->blobs, part, state);
}

static inline struct blob *holes_at(const struct holes *holes, const char *address)
{
	struct blob *blob = blobs_at(holes->blobs, address);

	return blob && relaxed_load(&blob->state) == BLOB_HOLE ? blob : NULL;
}

struct span holes_add(struct holes *holes, struct blob *blob)
{
	struct span span = blob_span(blob);
	struct blob *below = holes_at(holes, span.start - 1);
	struct blob *above = holes_at(holes, span_end(span));

	ASSERT(relaxed_load(&blob->state) > BLOB_HOLE);
	blobs_drop(holes->blobs, blob);
	if (below)
		span = span_hull(blob_span(below), span);
	if (above)
		span = span_hull(span, blob_span(above));
	if (below && above)
		holes_unmake(holes, below);
	if (below || above)
		holes_resize(holes, above ? above : below, span);
	else
		holes_make(holes, span);
	return span;
}
