/* SPDX-License-Identifier: MIT */
/*
 * The marking loop for cells. Side tables say all about a cell, so it is marked as it is found, and
 * waits on the stack only to be scanned. One that finds the stack full leaves its block pending, and
 * so does one that only the collecting thread may scan.
 */
#include "heap/cells/mark.h"

#include "base/message.h"
#include "heap/sharing.h"

/* An entry is an address and how many words to scan there. Without words, it has one of these. */
#define ENTRY_CALLBACK 1
#define ENTRY_REST_OF_HUGE 2
#define ENTRY_WORDS_SHIFT 48
#define ENTRY_WORDS_MAX 0xffff

#define SLICE_WORDS 128
#define PREFETCH_DEPTH 16

/* Entries that are scanned between two chances to object. */
#define OBJECTION_PERIOD 2048

_Static_assert(TRACT_SIZE / WORD <= ENTRY_WORDS_MAX, "an entry covers any block but a huge one");

/* The loops are compiled once for each. */
enum mark_manner {
	MARK_ALONE,
	MARK_IN_PARALLEL,
	MARK_CAREFULLY, /* alone, keeping a tally and heeding any objection */
};

struct mark_loop {
	struct tracer *tracer;
	struct cell_map map;
	uintptr_t *top; /* the tracer's own is stale meanwhile */
};

static struct sharing sharing;
static _Atomic bool has_pending;

static struct {
	bool is_wanted;
	bool is_abandoned;
	cells_objection *objects;
	size_t scans;
	struct mark_tally tally;
} care;

static enum mark_manner mark_manner_of(const struct tracer *tracer)
{
	return tracer->sharing ? MARK_IN_PARALLEL : care.is_wanted ? MARK_CAREFULLY : MARK_ALONE;
}

static bool mark_is_abandoned(void)
{
	care.is_abandoned = care.is_abandoned || (care.objects && care.objects());
	return care.is_abandoned;
}

static ALWAYS_INLINE struct mark_loop mark_enter(struct tracer *tracer)
{
	return (struct mark_loop){ tracer, cell_map, tracer->top };
}

static COLD void mark_put_off(const char *start)
{
	const char *block = start - cell_leaf(start)->back * LEAF_SIZE;

	/* Pairs with the exchange in mark_finish(), which must then see the cell as marked. */
	plot_around(start)->pending |= plot_bit(block);
	has_pending = true;
}

/* Returns whether it was white. Two markers may both find it so: scanning it twice does no harm. */
static ALWAYS_INLINE bool mark_blacken(const struct cell *cell, enum mark_manner manner)
{
	uint64_t *whites = cell_whites_in(cell->sheet, cell->span.start);
	const uint64_t before = __atomic_load_n(whites, __ATOMIC_RELAXED);
	const uint64_t bit = cell_bit(cell->span.start);

	if (!(before & bit))
		return false;
	if (manner == MARK_IN_PARALLEL)
		__atomic_fetch_and(whites, ~bit, __ATOMIC_RELAXED);
	else
		*whites = before ^ bit;
	if (manner == MARK_CAREFULLY) {
		care.tally.bytes += cell->span.size;
		care.tally.scanned += cell->leaf.scan == CELL_SCAN_NOTHING ? 0 : cell->span.size;
	}
	return true;
}

static ALWAYS_INLINE uintptr_t mark_entry(struct span words)
{
	return (uintptr_t)words.start | words.size / WORD << ENTRY_WORDS_SHIFT;
}

static ALWAYS_INLINE void mark_word(struct mark_loop *loop, uintptr_t word, enum mark_manner manner)
{
	struct cell cell;

	if (!cell_locate(&loop->map, word, &cell) || !mark_blacken(&cell, manner) ||
	    cell.leaf.scan == CELL_SCAN_NOTHING)
		return;
	if (unlikely(loop->top == loop->tracer->stack + TRACE_STACK_ENTRIES))
		mark_put_off(cell.span.start);
	else if (unlikely(cell.leaf.scan == CELL_SCAN_CALLBACK))
		*loop->top++ = (uintptr_t)cell.span.start | ENTRY_CALLBACK;
	else if (unlikely(cell.leaf.granules == LEAF_HUGE))
		*loop->top++ = (uintptr_t)cell.span.start | ENTRY_REST_OF_HUGE;
	else
		*loop->top++ = mark_entry(cell.span);
}

/* Backwards, so that the first field is followed first and a list's elements do not pile up. */
static ALWAYS_INLINE void mark_words(struct mark_loop *loop, const uintptr_t *words, size_t count,
				     enum mark_manner manner)
{
	while (count--)
		mark_word(loop, words[count], manner);
}

static NOINLINE void mark_call_back(struct tracer *tracer, char *start)
{
	const struct cell_kind *kind = &cells.kinds[cell_leaf(start)->kind];
	struct cell cell;

	if (kind->is_opaque && tracer != cells.heap->tracer && !cells.policy.opaque_is_thread_safe)
		mark_put_off(start);
	else if (cell_locate(&cell_map, (uintptr_t)start, &cell))
		kind->callback(tracer, cell.span, kind->data);
}

/* Something has just left the stack, or it is empty, so there is room for the rest of a long entry. */
static ALWAYS_INLINE void mark_scan(struct mark_loop *loop, uintptr_t entry,
				    enum mark_manner manner)
{
	char *const start = (char *)(entry & ADDRESS_MASK & -WORD);
	size_t count = entry >> ENTRY_WORDS_SHIFT;

	if (unlikely(count - 1 >= SLICE_WORDS)) {
		if (entry & ENTRY_CALLBACK) {
			loop->tracer->top = loop->top;
			mark_call_back(loop->tracer, start);
			loop->top = loop->tracer->top;
			return;
		}
		if (count)
			*loop->top++ = entry + SLICE_WORDS * WORD -
				       ((uintptr_t)SLICE_WORDS << ENTRY_WORDS_SHIFT);
		else if (start + SLICE_WORDS * WORD < span_end(tract_of(start)->first->span))
			*loop->top++ = entry + SLICE_WORDS * WORD;
		count = SLICE_WORDS;
	}
	mark_words(loop, (const uintptr_t *)start, count, manner);
}

/* Cells never move, so neighbours in a graph are seldom near, and each is fetched ahead. */
static ALWAYS_INLINE void mark_drain_as(struct tracer *tracer, enum mark_manner manner)
{
	struct mark_loop loop = mark_enter(tracer);
	uintptr_t queue[PREFETCH_DEPTH];
	size_t queued = 0, taken = 0;

	for (;;) {
		if (manner == MARK_IN_PARALLEL && unlikely(sharing_is_wanted(&sharing)))
			loop.top = sharing_give(tracer, loop.top);
		if (manner == MARK_CAREFULLY &&
		    (care.is_abandoned ||
		     (++care.scans % OBJECTION_PERIOD == 0 && mark_is_abandoned()))) {
			loop.top = tracer->stack;
			break;
		}
		if (likely(loop.top > tracer->stack)) {
			const uintptr_t entry = *--loop.top;

			__builtin_prefetch((void *)(entry & ADDRESS_MASK));
			queue[queued++ % PREFETCH_DEPTH] = entry;
			if (queued - taken < PREFETCH_DEPTH)
				continue;
		} else if (queued == taken) {
			break;
		}
		mark_scan(&loop, queue[taken++ % PREFETCH_DEPTH], manner);
	}
	tracer->top = loop.top;
}

static NOINLINE void mark_drain_alone(struct tracer *tracer)
{
	mark_drain_as(tracer, MARK_ALONE);
}

static NOINLINE void mark_drain_in_parallel(struct tracer *tracer)
{
	mark_drain_as(tracer, MARK_IN_PARALLEL);
}

static NOINLINE void mark_drain_carefully(struct tracer *tracer)
{
	mark_drain_as(tracer, MARK_CAREFULLY);
}

static void mark_drain(struct tracer *tracer)
{
	static void (*const drains[])(struct tracer * tracer) = {
		[MARK_ALONE] = mark_drain_alone,
		[MARK_IN_PARALLEL] = mark_drain_in_parallel,
		[MARK_CAREFULLY] = mark_drain_carefully,
	};

	drains[mark_manner_of(tracer)](tracer);
}

/* The collecting thread's tracer, with room for more. Until then, helpers start on what it has. */
static struct tracer *mark_make_room(void)
{
	struct tracer *tracer = cells.heap->tracer;

	if (cells.phase != CELLS_COLLECTING)
		message_abort("roots can be pushed only by a collection's callback");
	if (tracer->sharing && sharing_is_wanted(&sharing))
		tracer->top = sharing_give(tracer, tracer->top);
	if (tracer->top - tracer->stack > TRACE_STACK_ENTRIES / 8)
		mark_drain(tracer);
	return tracer;
}

void fallow_cells_mark_words(struct tracer *tracer, struct span words)
{
	struct mark_loop loop = mark_enter(tracer);
	const uintptr_t *const first = (const uintptr_t *)span_inside(words, WORD).start;
	const size_t count = span_inside(words, WORD).size / WORD;

	switch (mark_manner_of(tracer)) {
	case MARK_ALONE:
		mark_words(&loop, first, count, MARK_ALONE);
		break;
	case MARK_IN_PARALLEL:
		mark_words(&loop, first, count, MARK_IN_PARALLEL);
		break;
	case MARK_CAREFULLY:
		mark_words(&loop, first, count, MARK_CAREFULLY);
		break;
	}
	tracer->top = loop.top;
}

void fallow_cells_mark(struct tracer *tracer, const void *address)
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
		const struct span part = { roots.start, size_min(roots.size, LEAF_SIZE) };

		fallow_cells_mark_words(mark_make_room(), part);
		roots = span_between(span_end(part), span_end(roots));
	}
}

void mark_keep(const void *address)
{
	struct cell cell;

	if (cell_locate(&cell_map, (uintptr_t)address, &cell))
		mark_blacken(&cell, MARK_IN_PARALLEL);
}

void mark_from(const struct cell *cell, bool self_counts)
{
	const uintptr_t *words = (const uintptr_t *)cell->span.start;

	if (cell->leaf.scan == CELL_SCAN_NOTHING)
		return;
	if (self_counts && cell->leaf.scan == CELL_SCAN_CALLBACK) {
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

static void mark_rescan_row(struct span row)
{
	while (row.size) {
		const struct span part = { row.start, size_min(row.size, TRACT_SIZE) };

		*mark_make_room()->top++ = mark_entry(part);
		row = span_between(span_end(part), span_end(row));
	}
}

/* Scans the part @within of a block's marked cells. A callback sees the whole of its cell. */
static void mark_rescan_block(const struct cell_block *block, struct span within)
{
	const uint64_t *whites = cell_whites(block->span.start);
	struct span row = { 0 };

	for (size_t i = 0; block->leaf.scan != CELL_SCAN_NOTHING && i < block->words; i++) {
		char *const base = block->span.start + i * CELL_WORD_SPAN;
		uint64_t bits = whites[CELL_BITMAP_WORDS + i] &
				~__atomic_load_n(&whites[i], __ATOMIC_RELAXED);

		for (; bits; bits &= bits - 1) {
			char *const start = base + (size_t)__builtin_ctzl(bits) * CELL_GRANULE;
			const struct span cell = { start, block->cell_size };

			if (block->leaf.scan == CELL_SCAN_CALLBACK) {
				if (span_overlaps(cell, within))
					mark_call_back(mark_make_room(), start);
			} else if (start == span_end(row)) {
				row.size += cell.size;
			} else {
				mark_rescan_row(span_common(row, within));
				row = cell;
			}
		}
	}
	mark_rescan_row(span_common(row, within));
}

void mark_rescan_blocks(const struct plot *plot, uint64_t blocks)
{
	for (; blocks; blocks &= blocks - 1) {
		const struct cell_block block = cell_block_around(plot_first(plot, blocks));

		mark_rescan_block(&block, block.span);
	}
}

void mark_rescan_pages(struct span pages)
{
	for (char *at = pages.start; at < span_end(pages);) {
		struct cell_block block = { .span = { at, LEAF_SIZE } };

		if (cell_leaf(at)->granules) {
			block = cell_block_around(at);
			mark_rescan_block(&block, pages);
		}
		at = span_end(block.span);
	}
}

bool mark_finish(void)
{
	for (sharing_finish(&sharing); has_pending; sharing_finish(&sharing)) {
		has_pending = false;
		heap_for_each_tract(tract, cells.heap) {
			struct plot *plot = plot_of(tract);
			const uint64_t blocks =
				plot->pending ? atomic_exchange(&plot->pending, 0) : 0;

			if (!care.is_abandoned)
				mark_rescan_blocks(plot, blocks);
		}
	}
	return !mark_is_abandoned();
}

struct mark_tally mark_finish_late(void)
{
	struct tracer *tracer = cells.heap->tracer;
	struct mark_tally tally;

	if (tracer->top > tracer->stack)
		mark_drain_carefully(tracer);
	/* A pending block is scanned whole, and a callback must not see a cell that is changing. */
	if (unlikely(has_pending)) {
		fallow_cells_stop_threads();
		mark_finish();
		fallow_cells_resume_threads();
	}
	tally = care.tally;
	care.tally = (struct mark_tally){ 0 };
	return tally;
}

void mark_open(size_t threads, cells_objection *objects)
{
	struct tracer *tracer = cells.heap->tracer;

	care = (typeof(care)){ .is_wanted = objects, .objects = objects };
	trace_begin(tracer, cells.heap, TRACE_MARKING);
	tracer->threads = objects ? 1 : threads;
	sharing_open(&sharing, tracer, mark_drain);
}

void mark_close(void)
{
	sharing_close(&sharing);
	care = (typeof(care)){ .is_wanted = true };
}
