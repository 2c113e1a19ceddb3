/* SPDX-License-Identifier: MIT */
/*
 * The side metadata says all about a cell, so a cell is marked as it is found, and waits on the stack only to
 * be scanned. A cell that only the collecting thread may scan is treated as an overflow by the other markers.
 */
#include "libgc/space/mark.h"

#include <stdlib.h>

/* An entry is an address and how many words to scan there. An entry with no count has one of these flags. */
#define ENTRY_CALLBACK 1
#define ENTRY_REST_OF_HUGE 2
#define ENTRY_WORDS_SHIFT 48
#define ENTRY_WORDS_MAX 0xffff

/* Entries that are scanned between two looks at the limits. */
#define MARK_SLICE 2048

#define PIECE_WORDS 128
#define PREFETCH_DEPTH GC_PREFETCH_MAX

_Static_assert(GC_BLOCK_SIZE / WORD <= ENTRY_WORDS_MAX, "an entry covers any slab but a huge one");

/* With the core's, these are constants in each copy of the loop. */
#define MARK_COUNTING GC_LOOP_FIRST_OWN
#define MARK_BESIDE_PROGRAM (2 * GC_LOOP_FIRST_OWN)

struct mark_loop {
	struct gc_loop gc;
	struct cell_map map;
};

static struct {
	struct gc_team team;
	struct mark_limits limits;
	bool is_abandoned;
	bool is_late;
	bool is_counting;
	struct cell_bytes counted;
} marking;

static unsigned int mark_flags(const struct gc_tracer *tracer)
{
	return gc_loop_flags(tracer) | (marking.is_counting ? MARK_COUNTING : 0U);
}

static bool mark_is_limited(void)
{
	return marking.limits.should_stop || marking.limits.deadline != NEVER;
}

/* Asks the stop function, unless it has said yes already. */
static bool mark_is_abandoned(void)
{
	marking.is_abandoned = marking.is_abandoned ||
			       (marking.limits.should_stop && marking.limits.should_stop());
	return marking.is_abandoned;
}

static bool mark_is_late(void)
{
	marking.is_late = marking.is_late || (marking.limits.deadline != NEVER &&
					      clock_now() >= marking.limits.deadline);
	return marking.is_late;
}

/* Takes any address in a slab. */
RACY static COLD void mark_overflow(const struct gc_tracer *tracer, char *address)
{
	gc_tracer_overflow(tracer, cell_slab_around(address).span.start);
}

void mark_overflow_stack(struct gc_tracer *tracer)
{
	while (gc_tracer_depth(tracer))
		mark_overflow(tracer, (char *)(*--tracer->top & ADDRESS_MASK));
}

/* Returns whether it was white. Two markers may both find it so: scanning it twice does no harm. */
static ALWAYS_INLINE bool mark_blacken(const struct cell *cell, unsigned int flags)
{
	uint64_t *whites = cell_whites_in(cell->leaf, cell->span.start);
	const uint64_t before = __atomic_load_n(whites, __ATOMIC_RELAXED);
	const uint64_t bit = cell_bit(cell->span.start);

	if (!(before & bit))
		return false;
	if (flags & (GC_LOOP_PARALLEL | MARK_BESIDE_PROGRAM))
		__atomic_fetch_and(whites, ~bit, __ATOMIC_RELAXED);
	else
		*whites = before ^ bit;
	if (flags & MARK_COUNTING) {
		marking.counted.bytes += cell->span.size;
		marking.counted.scanned +=
			cell->page.scan == CELL_SCAN_NOTHING ? 0 : cell->span.size;
	}
	return true;
}

static ALWAYS_INLINE uintptr_t mark_entry(struct span words)
{
	return (uintptr_t)words.start | words.size / WORD << ENTRY_WORDS_SHIFT;
}

static ALWAYS_INLINE void mark_word(struct mark_loop *loop, uintptr_t word, unsigned int flags)
{
	struct cell cell;

	if (!cell_locate_as(&loop->map, word, &cell, flags & MARK_BESIDE_PROGRAM) ||
	    !mark_blacken(&cell, flags) || cell.page.scan == CELL_SCAN_NOTHING)
		return;
	if (!gc_loop_has_room(&loop->gc))
		mark_overflow(loop->gc.tracer, cell.span.start);
	else if (unlikely(cell.page.scan == CELL_SCAN_CALLBACK))
		*loop->gc.top++ = (uintptr_t)cell.span.start | ENTRY_CALLBACK;
	else if (unlikely(cell.page.granules == PAGE_HUGE))
		*loop->gc.top++ = (uintptr_t)cell.span.start | ENTRY_REST_OF_HUGE;
	else
		*loop->gc.top++ = mark_entry(cell.span);
}

/* Backwards, so that the first field is followed first and a list's elements do not pile up. */
static ALWAYS_INLINE void mark_words(struct mark_loop *loop, const uintptr_t *words, size_t count,
				     unsigned int flags)
{
	while (count--)
		mark_word(loop,
			  flags & MARK_BESIDE_PROGRAM ? *(const volatile uintptr_t *)&words[count] :
							words[count],
			  flags);
}

static NOINLINE void mark_call_back(struct gc_tracer *tracer, char *start)
{
	const struct cell_kind *kind = &cells.kinds[cell_page(start)->kind];
	struct cell cell;

	if (kind->is_opaque && tracer != cells.tracer && !cells.policy.opaque_is_thread_safe)
		mark_overflow(tracer, start);
	else if (cell_locate(&cell_map, (uintptr_t)start, &cell))
		kind->callback(tracer, cell.span, kind->data);
}

/* The stack has room for every entry that has left it, and so for the rest of a long one. */
static ALWAYS_INLINE void mark_scan(struct mark_loop *loop, uintptr_t entry, unsigned int flags)
{
	char *const start = (char *)(entry & ADDRESS_MASK & -WORD);
	size_t count = entry >> ENTRY_WORDS_SHIFT;

	if (unlikely(count - 1 >= PIECE_WORDS)) {
		if ((entry & ENTRY_CALLBACK) && (flags & MARK_BESIDE_PROGRAM)) {
			mark_overflow(loop->gc.tracer, start);
			return;
		}
		if (entry & ENTRY_CALLBACK) {
			loop->gc.tracer->top = loop->gc.top;
			mark_call_back(loop->gc.tracer, start);
			loop->gc.top = loop->gc.tracer->top;
			return;
		}
		if (count)
			*loop->gc.top++ = entry + PIECE_WORDS * WORD -
					  ((uintptr_t)PIECE_WORDS << ENTRY_WORDS_SHIFT);
		else if (start + PIECE_WORDS * WORD < span_end(gc_block_of(start)->first->span))
			*loop->gc.top++ = entry + PIECE_WORDS * WORD;
		count = PIECE_WORDS;
	}
	mark_words(loop, (const uintptr_t *)start, count, flags);
}

/* Cells never move, so neighbours in a graph are seldom near, and each is prefetched. */
static ALWAYS_INLINE void mark_drain_as(struct gc_tracer *tracer, unsigned int flags)
{
	const struct gc_loop_shape shape = { flags, PREFETCH_DEPTH, 0 };
	uintptr_t queue[PREFETCH_DEPTH];
	struct mark_loop loop = { gc_loop_enter(tracer, queue), cell_map };

	for (enum gc_turn turn; (turn = gc_loop_turn(&loop.gc, shape)) != GC_TURN_DONE;) {
		if (turn == GC_TURN_SCAN)
			mark_scan(&loop, loop.gc.entry, flags);
	}
	tracer->top = loop.gc.top;
	ASSERT(gc_tracer_depth(tracer) <= ARRAY_SIZE(tracer->stack));
}

#define MARK_DRAIN_FOR(name, flags)                         \
	static NOINLINE void name(struct gc_tracer *tracer) \
	{                                                   \
		mark_drain_as(tracer, flags);               \
	}

MARK_DRAIN_FOR(mark_drain_alone, 0)
MARK_DRAIN_FOR(mark_drain_parallel, GC_LOOP_PARALLEL)
MARK_DRAIN_FOR(mark_drain_sliced, GC_LOOP_SLICED)
MARK_DRAIN_FOR(mark_drain_counting, MARK_COUNTING)
RACY MARK_DRAIN_FOR(mark_drain_beside_program, GC_LOOP_SLICED | MARK_BESIDE_PROGRAM)

	static void mark_drain(struct gc_tracer *tracer)
{
	static void (*const drains[])(struct gc_tracer * tracer) = {
		[0] = mark_drain_alone,
		[GC_LOOP_PARALLEL] = mark_drain_parallel,
		[GC_LOOP_SLICED] = mark_drain_sliced,
		[MARK_COUNTING] = mark_drain_counting,
	};

	ASSERT(bits_count(mark_flags(tracer)) <= 1);
	drains[mark_flags(tracer)](tracer);
}

/* The collecting thread's tracer, with room for more. Idle helpers start on what it has so far. */
static struct gc_tracer *mark_make_room(void)
{
	struct gc_tracer *tracer = cells.tracer;

	if (cells.cycle.phase == GC_PHASE_IDLE)
		message_abort("roots can be pushed only by a collection's callback");
	if (tracer->team && relaxed_load(&tracer->team->wants_work))
		tracer->top = gc_tracer_give(tracer, tracer->top);
	while (gc_tracer_depth(tracer) > GC_STACK_ENTRIES / 8 && !mark_is_late()) {
		const size_t budget = tracer->budget;

		tracer->budget = mark_is_limited() ? MARK_SLICE : GC_UNBOUNDED;
		if (mark_is_abandoned())
			tracer->top = tracer->stack;
		mark_drain(tracer);
		tracer->budget = budget;
	}
	return tracer;
}

void fallow_cells_mark_words(struct gc_tracer *tracer, struct span words)
{
	struct mark_loop loop = { gc_loop_enter(tracer, NULL), cell_map };
	const uintptr_t *const first = (const uintptr_t *)span_inside(words, WORD).start;
	const size_t count = span_inside(words, WORD).size / WORD;

	if (tracer->team)
		mark_words(&loop, first, count, GC_LOOP_PARALLEL);
	else if (marking.is_counting)
		mark_words(&loop, first, count, MARK_COUNTING);
	else
		mark_words(&loop, first, count, 0);
	tracer->top = loop.gc.top;
}

void fallow_cells_mark(struct gc_tracer *tracer, const void *address)
{
	fallow_cells_mark_words(tracer, SPAN_OF(&address));
}

void mark_root(const void *address)
{
	fallow_cells_mark(mark_make_room(), address);
}

void fallow_cells_mark_roots(struct span roots)
{
	for (roots = span_inside(roots, WORD); roots.size;) {
		const struct span part = { roots.start, size_min(roots.size, GC_PAGE_SIZE) };

		fallow_cells_mark_words(mark_make_room(), part);
		roots = span_between(span_end(part), span_end(roots));
	}
}

void mark_keep(const void *address)
{
	struct cell cell;

	if (cell_locate(&cell_map, (uintptr_t)address, &cell))
		mark_blacken(&cell, GC_LOOP_PARALLEL);
}

void mark_from(const struct cell *cell, bool self_counts)
{
	const uintptr_t *words = (const uintptr_t *)cell->span.start;

	if (cell->page.scan == CELL_SCAN_NOTHING)
		return;
	if (self_counts && cell->page.scan == CELL_SCAN_CALLBACK) {
		mark_call_back(mark_make_room(), cell->span.start);
		return;
	}
	if (self_counts) {
		fallow_cells_mark_roots(cell->span);
		return;
	}
	for (size_t i = 0; i < cell->span.size / WORD; i++) {
		if (words[i] && !span_contains(cell->span, (void *)words[i]))
			mark_root((void *)words[i]);
	}
}

/* @helper is a tracer that works beside the program, with room for all of a slice's rows; or NULL. */
static void mark_rescan_row(struct gc_tracer *helper, struct span row)
{
	while (row.size) {
		const struct span part = { row.start, size_min(row.size, GC_BLOCK_SIZE) };
		struct gc_tracer *tracer = helper ?: mark_make_room();

		if (!helper && marking.is_late)
			return;
		*tracer->top++ = mark_entry(part);
		row = span_between(span_end(part), span_end(row));
	}
}

/* Scans the part @within of a slab's marked cells. A callback sees the whole of its cell. */
RACY static void mark_rescan_slab(struct gc_tracer *helper, const struct cell_slab *slab,
				  struct span within)
{
	const uint64_t *whites = cell_whites(slab->span.start);
	struct span row = { 0 };

	if (slab->page.scan == CELL_SCAN_NOTHING || (!helper && marking.is_late))
		return;
	if (slab->page.scan == CELL_SCAN_CALLBACK && helper) {
		mark_overflow(helper, slab->span.start);
		return;
	}
	for (size_t i = 0; i < slab->words; i++) {
		char *const base = slab->span.start + i * CELL_WORD_SPAN;
		uint64_t bits = whites[CELL_BITMAP_WORDS + i] &
				~__atomic_load_n(&whites[i], __ATOMIC_RELAXED);

		for (; bits; bits &= bits - 1) {
			char *const start = base + (size_t)__builtin_ctzl(bits) * CELL_GRANULE;
			const struct span cell = { start, slab->cell_size };

			if (slab->page.scan == CELL_SCAN_CALLBACK) {
				if (span_overlaps(cell, within))
					mark_call_back(mark_make_room(), start);
			} else if (start == span_end(row)) {
				row.size += cell.size;
			} else {
				mark_rescan_row(helper, span_common(row, within));
				row = cell;
			}
		}
	}
	mark_rescan_row(helper, span_common(row, within));
}

void mark_rescan_slabs(const struct block_meta *meta, uint64_t slabs)
{
	for (; slabs; slabs &= slabs - 1) {
		const struct cell_slab slab = cell_slab_around(meta_first(meta, slabs));

		mark_rescan_slab(NULL, &slab, slab.span);
	}
}

static void mark_rescan_pages_with(struct gc_tracer *helper, struct span pages)
{
	for (char *at = pages.start; at < span_end(pages);) {
		struct cell_slab slab = { .span = { at, GC_PAGE_SIZE } };

		if (cell_page_peek(at).granules) {
			slab = cell_slab_around(at);
			mark_rescan_slab(helper, &slab, pages);
		}
		at = span_end(slab.span);
	}
}

void mark_rescan_pages(struct span pages)
{
	mark_rescan_pages_with(NULL, pages);
}

void mark_beside_program(struct gc_tracer *tracer, struct span pages, size_t budget)
{
	ASSERT(pages.size / CELL_GRANULE < GC_STACK_ENTRIES);
	mark_rescan_pages_with(tracer, pages);
	tracer->budget = budget;
	mark_drain_beside_program(tracer);
	tracer->budget = GC_UNBOUNDED;
}

static void mark_rescan_overflow(struct gc_tracer *tracer, struct gc_block *block, uint64_t slabs)
{
	ASSERT(tracer == cells.tracer);
	if (!marking.is_abandoned)
		mark_rescan_slabs(meta_of(block), slabs);
	if (marking.is_late)
		mark_rescan_later(block, slabs);
}

void mark_rescan_later(struct gc_block *block, uint64_t slabs)
{
	if (!slabs)
		return;
	block->overflow |= slabs;
	cells.blocks.has_overflowed = true;
}

static struct gc_tracer *mark_add_helper(UNUSED struct gc_tracer *first)
{
	return mark_create_tracer();
}

static void mark_drop_helper(UNUSED struct gc_tracer *first, struct gc_tracer *helper)
{
	free(helper);
}

struct gc_tracer *mark_create_tracer(void)
{
	static const struct gc_scanner scanner = { mark_drain, mark_rescan_overflow,
						   mark_add_helper, mark_drop_helper };
	struct gc_tracer *tracer = malloc(sizeof(*tracer));

	if (tracer)
		gc_tracer_init(tracer, &scanner, &cells.blocks);
	return tracer;
}

void mark_open(size_t threads, struct mark_limits limits)
{
	marking.limits = limits;
	marking.is_abandoned = marking.is_counting = false;
	gc_tracer_open(cells.tracer, &marking.team, mark_is_limited() ? 1 : threads);
}

bool mark_run(struct gc_cycle *cycle)
{
	while (cycle->phase == GC_PHASE_MARKING && !marking.is_abandoned && !mark_is_late()) {
		gc_cycle_advance(cycle, mark_is_limited() ? MARK_SLICE : GC_UNBOUNDED);
		mark_is_abandoned();
	}
	return cycle->phase != GC_PHASE_MARKING && !marking.is_abandoned;
}

void mark_close(void)
{
	gc_tracer_close(cells.tracer);
	marking.limits = (struct mark_limits){ NULL, NEVER };
	marking.is_late = false;
	marking.is_counting = true;
	marking.counted = (struct cell_bytes){ 0 };
}

struct cell_bytes mark_finish_late(void)
{
	struct cell_bytes counted;

	gc_assert_phase(&cells.cycle, GC_PHASE_WEAK);
	if (gc_tracer_depth(cells.tracer))
		mark_drain_counting(cells.tracer);
	/* A slab that has overflowed is scanned whole, and a callback must not see a cell that is changing. */
	if (unlikely(cells.blocks.has_overflowed)) {
		fallow_cells_stop_threads();
		gc_tracer_advance(cells.tracer, GC_UNBOUNDED);
		fallow_cells_resume_threads();
	}
	counted = marking.counted;
	marking.counted = (struct cell_bytes){ 0 };
	return counted;
}
