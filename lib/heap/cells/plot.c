/* SPDX-License-Identifier: MIT */
/* Cuts blocks from the shortest free runs of leaves that will do, and from new tracts. */
#include "heap/cells/plot.h"

#include <string.h>

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "heap/tract.h"

static struct {
	struct list bins[TRACT_LEAVES]; /* by the longest free run, less one */
	uint64_t filled;		/* the bins that may have a plot */
	size_t free_bytes;		/* in them all */
	bool hold_code;
} plots;

void plots_init(void)
{
	for (size_t i = 0; i < TRACT_LEAVES; i++)
		list_init(&plots.bins[i]);
}

size_t plots_occupied(void)
{
	return cells.heap->committed - plots.free_bytes;
}

/* The bits of @span's leaves, which are in one tract; a huge block has them all. */
static uint64_t plot_bits(struct span span)
{
	const size_t count = size_min(span.size / LEAF_SIZE, TRACT_LEAVES);

	return count ? ~UINT64_C(0) >> (TRACT_LEAVES - count) << plot_index(span.start) : 0;
}

/* The lowest run of @bits. */
static uint64_t plot_run(uint64_t bits)
{
	return bits & ~(bits + (bits & -bits));
}

static size_t plot_run_length(uint64_t run)
{
	return size_log2(run) + 1 - (size_t)__builtin_ctzl(run);
}

static void plot_unbin(struct plot *plot)
{
	list_remove(&plot->region.link);
	list_init(&plot->region.link);
	plots.free_bytes -= plot->binned;
	plot->binned = 0;
}

void plot_rebin(struct plot *plot)
{
	size_t longest = 0;

	plot_unbin(plot);
	for (uint64_t rest = plot->is_closed ? 0 : plot->free; rest; rest &= ~plot_run(rest)) {
		longest = size_max(longest, plot_run_length(plot_run(rest)));
		plot->binned += plot_run_length(plot_run(rest)) * LEAF_SIZE;
	}
	if (!longest)
		return;
	list_push_front(&plots.bins[longest - 1], &plot->region.link);
	plots.filled |= UINT64_C(1) << (longest - 1);
	plots.free_bytes += plot->binned;
}

static struct plot *plots_find(size_t leaves)
{
	for (uint64_t rest = plots.filled >> (leaves - 1) << (leaves - 1); rest; rest &= rest - 1) {
		const struct list *bin = &plots.bins[__builtin_ctzl(rest)];

		if (!list_is_empty(bin))
			return container_of(bin->next, struct plot, region.link);
		plots.filled &= ~(rest & -rest);
	}
	return NULL;
}

static void plot_allow_code(const struct tract *tract)
{
	const int error = sys_protect(tract->span, PROT_READ | PROT_WRITE | PROT_EXEC);

	if (error)
		message_abort("cannot make collected objects executable: %s", message_error(error));
}

void fallow_cells_allow_code(void)
{
	plots.hold_code = true;
	heap_for_each_tract(tract, cells.heap)
		plot_allow_code(tract);
}

static struct plot *plot_acquire(size_t huge_size)
{
	const struct tract *tract =
		tract_acquire(cells.heap, FALLOW_SPACE_NON_MOVABLE, huge_size, REACH_LIMIT);
	struct plot *plot;

	if (!tract)
		return NULL;
	if (plots.hold_code)
		plot_allow_code(tract);
	plot = plot_of(tract);
	memset(&plot->free, 0, offsetof(struct plot, next_holed) - offsetof(struct plot, free));
	list_init(&plot->region.link);
	plot->free = ~UINT64_C(0);
	plot->soiled = plot->region.zeroed ? 0 : ~UINT64_C(0);
	cell_map.high = size_max(cell_map.high, (uintptr_t)span_end(tract->span));
	if (!cell_map.low || (uintptr_t)tract->span.start < cell_map.low)
		cell_map.low = (uintptr_t)tract->span.start;
	return plot;
}

static struct span plot_find_run(const struct plot *plot, size_t leaves)
{
	uint64_t rest = plot->free;

	while (plot_run_length(plot_run(rest)) < leaves)
		rest &= ~plot_run(rest);
	return (struct span){ plot_first(plot, rest), leaves * LEAF_SIZE };
}

static void plot_describe(struct plot *plot, struct span block, struct leaf leaf)
{
	const struct cell_kind *kind = &cells.kinds[leaf.kind];
	const uint64_t bit = plot_bit(block.start);

	for (char *at = block.start; at < span_end(block); at += LEAF_SIZE, leaf.back++)
		*cell_leaf(at) = leaf;
	plot->free &= ~plot_bits(block);
	plot->soiled |= plot_bits(block);
	plot->blocks |= bit;
	plot->opaque |= kind->is_opaque ? bit : 0;
	plot->rooted |= kind->is_rooted ? bit : 0;
}

struct new_block plots_make_block(const struct cell_class *class, size_t size, unsigned int kind)
{
	const bool is_huge = size > TRACT_OBJECT_MAX;
	const size_t leaves = class ? class->leaves : align_up(size, LEAF_SIZE) / LEAF_SIZE;
	const size_t cell_size = class ? class->size : leaves * LEAF_SIZE;
	struct plot *plot = is_huge ? NULL : plots_find(leaves);
	struct new_block block = { .took_tract = !plot };

	if (!plot && !(plot = plot_acquire(is_huge ? size : 0)))
		return block;
	block.span =
		is_huge ? tract_of(plot->region.span.start)->span : plot_find_run(plot, leaves);
	block.is_zeroed = !(plot->soiled & plot_bits(block.span));
	plot_describe(
		plot, block.span,
		(struct leaf){
			.reciprocal = class ? UINT32_MAX / (uint32_t)cell_size + 1 : 0,
			.granules = is_huge ? LEAF_HUGE : (uint16_t)(cell_size / CELL_GRANULE),
			.kind = kind & 0x3f,
			.scan = cells.kinds[kind].scan & 3,
		});
	if (is_huge)
		plot->free = 0;
	plot_rebin(plot);
	return block;
}

void plot_free_block(struct plot *plot, struct span block)
{
	const uint64_t others = ~plot_bit(block.start);

	for (char *at = block.start; at < span_end(block); at += LEAF_SIZE)
		*cell_leaf(at) = (struct leaf){ 0 };
	plot->free |= plot_bits(block);
	plot->blocks &= others;
	plot->aged &= others;
	plot->opaque &= others;
	plot->rooted &= others;
}

void plot_release(struct tract *tract)
{
	plot_unbin(plot_of(tract));
	if (plots.hold_code)
		sys_protect(tract->span, PROT_READ | PROT_WRITE);
	tract->live = 0;
	tract_release(tract);
}

void plot_return_pages(struct plot *plot)
{
	uint64_t rest = plot->is_closed ? 0 : plot->free & plot->soiled;

	if (rest)
		region_split_huge_pages(plot->region.span);
	for (; rest; rest &= ~plot_run(rest)) {
		const struct span run = { plot_first(plot, rest),
					  plot_run_length(plot_run(rest)) * LEAF_SIZE };
		const struct span pages = span_inside(run, geometry_page());

		if (pages.size && region_return_pages(pages))
			plot->soiled &= ~plot_bits(pages);
	}
}
