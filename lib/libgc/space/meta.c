/* SPDX-License-Identifier: MIT */
/* Cuts slabs from the shortest free runs of pages that will do, and from new blocks. */
#include "libgc/space/meta.h"

#include <string.h>

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "numa/policy.h"
#include "region/reclaim.h"
#include "region/region.h"

static struct {
	struct list bins[GC_BLOCK_PAGES]; /* by the longest free run, less one */
	uint64_t filled;		  /* the bins that may have a block */
	size_t free_bytes;		  /* in them all */
	int home_node;
	bool hold_code;
} metas;

void meta_init(void)
{
	metas.home_node = topology_current_node();
	for (size_t i = 0; i < GC_BLOCK_PAGES; i++)
		list_init(&metas.bins[i]);
}

size_t meta_occupied(void)
{
	return cells.blocks.committed - metas.free_bytes;
}

/* The bits of @span's pages, which are in one block; a huge slab has them all. */
static uint64_t meta_bits(struct span span)
{
	const size_t count = size_min(span.size / GC_PAGE_SIZE, GC_BLOCK_PAGES);

	return count ? ~UINT64_C(0) >> (GC_BLOCK_PAGES - count) << meta_index(span.start) : 0;
}

/* The lowest run of @bits. */
static uint64_t meta_run(uint64_t bits)
{
	return bits & ~(bits + (bits & -bits));
}

static size_t meta_run_length(uint64_t run)
{
	return size_log2(run) + 1 - (size_t)__builtin_ctzl(run);
}

static void meta_unbin(struct block_meta *meta)
{
	list_remove(&meta->region.link);
	list_init(&meta->region.link);
	metas.free_bytes -= meta->binned;
	meta->binned = 0;
}

void meta_rebin(struct block_meta *meta)
{
	size_t longest = 0;

	meta_unbin(meta);
	for (uint64_t rest = meta->is_closed ? 0 : meta->free; rest; rest &= ~meta_run(rest)) {
		longest = size_max(longest, meta_run_length(meta_run(rest)));
		meta->binned += meta_run_length(meta_run(rest)) * GC_PAGE_SIZE;
	}
	if (!longest)
		return;
	list_push_front(&metas.bins[longest - 1], &meta->region.link);
	metas.filled |= UINT64_C(1) << (longest - 1);
	metas.free_bytes += meta->binned;
}

static struct block_meta *meta_find(size_t pages)
{
	for (uint64_t rest = metas.filled >> (pages - 1) << (pages - 1); rest; rest &= rest - 1) {
		const struct list *bin = &metas.bins[__builtin_ctzl(rest)];

		if (!list_is_empty(bin))
			return container_of(bin->next, struct block_meta, region.link);
		metas.filled &= ~(rest & -rest);
	}
	return NULL;
}

static void meta_allow_code(const struct gc_block *block)
{
	const int error = sys_protect(block->span, PROT_READ | PROT_WRITE | PROT_EXEC);

	if (error)
		message_abort("cannot make collected objects executable: %s", message_error(error));
}

void fallow_cells_allow_code(void)
{
	cells_assert_locked();
	metas.hold_code = true;
	gc_for_each_block(block, &cells.blocks)
		meta_allow_code(block);
}

/* A huge block reuses the pages of dead ones, which costs less than fresh pages even if they must be cleared. */
static struct block_meta *meta_acquire(size_t huge_size)
{
	const enum fallow_space space = huge_size ? FALLOW_SPACE_HUGE : FALLOW_SPACE_NON_MOVABLE;
	const size_t size = huge_size ? align_up(huge_size, geometry_page()) : GC_BLOCK_SIZE;
	const struct region_request request = {
		/* A gap up to the next block would stay clean, and keep their dead pages from joining. */
		.size = align_up(size, GC_BLOCK_SIZE),
		.alignment = GC_BLOCK_SIZE,
		.space = region_space_of(space),
		.use = huge_size ? REGION_USE_UNKNOWN : REGION_USE_DENSE,
		.target = policy_target(space, huge_size ? NODE_NONE : metas.home_node),
		.prefer_zeroed = !huge_size,
		.is_short_lived = huge_size,
	};
	struct region *region = NULL;
	const struct gc_block *block;
	struct block_meta *meta;

	if (size <= size_excess(cells.pacer.limit, cells.blocks.committed) &&
	    gc_pacer_cgroup_allows(&cells.pacer, cells.blocks.committed, size, false))
		region = gc_block_allocate_region(&request);
	if (!region)
		return NULL;
	block = gc_block_add(&cells.blocks, region, FALLOW_SPACE_NON_MOVABLE, huge_size ? size : 0);
	if (metas.hold_code)
		meta_allow_code(block);
	meta = meta_of(block);
	memset(&meta->free, 0,
	       offsetof(struct block_meta, next_partial) - offsetof(struct block_meta, free));
	list_init(&meta->region.link);
	meta->free = ~UINT64_C(0);
	meta->dirty = meta->region.zeroed ? 0 : ~UINT64_C(0);
	cell_map.high = size_max(cell_map.high, (uintptr_t)span_end(block->span));
	if (!cell_map.low || (uintptr_t)block->span.start < cell_map.low)
		cell_map.low = (uintptr_t)block->span.start;
	return meta;
}

static struct span meta_find_run(const struct block_meta *meta, size_t pages)
{
	uint64_t rest = meta->free;

	while (meta_run_length(meta_run(rest)) < pages)
		rest &= ~meta_run(rest);
	return (struct span){ meta_first(meta, rest), pages * GC_PAGE_SIZE };
}

static void meta_describe(struct block_meta *meta, struct span slab, struct gc_page page)
{
	const struct cell_kind *kind = &cells.kinds[page.kind];
	const uint64_t bit = meta_bit(slab.start);

	/* A background marker that sees a page must see its block and its class too. */
	release_fence();
	for (char *at = slab.start; at < span_end(slab); at += GC_PAGE_SIZE, page.back++)
		__atomic_store(cell_page(at), &page, __ATOMIC_RELAXED);
	meta->free &= ~meta_bits(slab);
	meta->dirty |= meta_bits(slab);
	meta->slabs |= bit;
	meta->opaque |= kind->is_opaque ? bit : 0;
	meta->rooted |= kind->is_rooted ? bit : 0;
}

struct new_slab meta_make_slab(const struct cell_class *class, size_t size, unsigned int kind)
{
	const bool is_huge = size > META_CELL_MAX;
	const size_t pages = class ? class->pages : align_up(size, GC_PAGE_SIZE) / GC_PAGE_SIZE;
	const size_t cell_size = class ? class->size : pages * GC_PAGE_SIZE;
	struct block_meta *meta = is_huge ? NULL : meta_find(pages);
	struct new_slab slab = { .took_block = !meta };

	cells_assert_locked();

	if (!meta && !(meta = meta_acquire(is_huge ? size : 0)))
		return slab;
	slab.span =
		is_huge ? gc_block_of(meta->region.span.start)->span : meta_find_run(meta, pages);
	slab.is_zeroed = !(meta->dirty & meta_bits(slab.span));
	meta_describe(
		meta, slab.span,
		(struct gc_page){
			.reciprocal = class ? UINT32_MAX / (uint32_t)cell_size + 1 : 0,
			.granules = is_huge ? PAGE_HUGE : (uint16_t)(cell_size / CELL_GRANULE),
			.kind = kind & 0x3f,
			.scan = cells.kinds[kind].scan & 3,
		});
	if (is_huge)
		meta->free = 0;
	meta_rebin(meta);
	return slab;
}

void meta_free_slab(struct block_meta *meta, struct span slab)
{
	const uint64_t others = ~meta_bit(slab.start);

	for (char *at = slab.start; at < span_end(slab); at += GC_PAGE_SIZE)
		*cell_page(at) = (struct gc_page){ 0 };
	meta->free |= meta_bits(slab);
	meta->slabs &= others;
	meta->has_old &= others;
	meta->opaque &= others;
	meta->rooted &= others;
}

void meta_release(struct gc_block *block)
{
	ASSERT(!meta_of(block)->slabs);
	meta_unbin(meta_of(block));
	if (metas.hold_code)
		sys_protect(block->span, PROT_READ | PROT_WRITE);
	if (block->is_tracked && gc_written_is_sound(&cells.written))
		gc_written_forget(&cells.written, block);
	region_free(gc_block_remove(block));
}

void meta_return_pages(struct block_meta *meta)
{
	uint64_t rest = meta->is_closed ? 0 : meta->free & meta->dirty;

	if (rest)
		reclaim_split_huge_pages(meta->region.span);
	for (; rest; rest &= ~meta_run(rest)) {
		const struct span run = { meta_first(meta, rest),
					  meta_run_length(meta_run(rest)) * GC_PAGE_SIZE };
		const struct span pages = span_inside(run, geometry_page());

		if (pages.size && reclaim_pages(pages))
			meta->dirty &= ~meta_bits(pages);
	}
}

/* Returns the slab's allocated bytes. */
static size_t meta_check_slab(const struct block_meta *meta, char *start)
{
	const struct cell_slab slab = cell_slab_around(start);
	const struct cell_kind *kind = &cells.kinds[slab.page.kind];
	const uint64_t *starts = slab.page.reciprocal ?
					 cell_class_get(cell_class_of(slab.cell_size))->starts :
					 &(const uint64_t){ 1 };
	size_t count = 0;

	REQUIRE(slab.span.start == start && !(meta->free & meta_bits(slab.span)));
	REQUIRE(slab.page.kind < cells.kind_count && slab.page.scan == kind->scan);
	REQUIRE(!(meta->rooted & meta_bit(start)) == !kind->is_rooted);
	REQUIRE(!(meta->opaque & meta_bit(start)) == !kind->is_opaque);
	for (size_t i = 0; i < slab.words; i++) {
		REQUIRE(!(cell_allocated(start)[i] & ~starts[i]));
		REQUIRE(!(cell_whites(start)[i] & ~cell_allocated(start)[i]));
		REQUIRE(!cell_whites(start)[i] || meta->has_changed);
		count += bits_count(cell_allocated(start)[i]);
	}
	return count * slab.cell_size;
}

void meta_check(const struct gc_block *block)
{
	const struct block_meta *meta = meta_of(block);
	size_t live = 0;

	REQUIRE(!((meta->has_old | meta->partial | meta->opaque | meta->rooted) & ~meta->slabs));
	REQUIRE(list_link_is_sound(&meta->region.link));
	REQUIRE(meta->binned == (meta->is_closed ? 0 : bits_count(meta->free) * GC_PAGE_SIZE));
	for (uint64_t rest = meta->free; rest; rest &= rest - 1)
		REQUIRE(!cell_page(meta_first(meta, rest))->granules);
	for (uint64_t rest = meta->slabs; rest; rest &= rest - 1)
		live += meta_check_slab(meta, meta_first(meta, rest));
	REQUIRE(live == block->live);
}
