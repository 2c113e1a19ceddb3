/* SPDX-License-Identifier: MIT */
/*
 * Old and full collections. They mark the whole heap where it is, and may then compact it. Marking has a
 * bitmap of its own, so a block says which objects it holds until it is swept.
 */
#include "heap/collectors/compact.h"
#include "heap/collectors/tracer.h"
#include "heap/collectors/weak.h"
#include "heap/roots/holders.h"
#include "heap/roots/pinned.h"
#include "heap/roots/roots.h"

/* A thread is worth waking for about this much of a heap. */
#define BYTES_PER_MARKER (2 * MIB)

/* Overflows are left for one thread, since a walk must not meet an object that is half marked. */
static void old_drain_in_parallel(struct tracer *tracer)
{
	struct gc_team team;

	gc_tracer_open(&tracer->gc, &team, tracer->visitor.heap->collectors.threads);
	gc_tracer_drain(&tracer->gc);
	gc_tracer_close(&tracer->gc);
}

static void old_keep_stack_short(struct fallow_visitor *visitor)
{
	if (gc_tracer_depth(&tracer_of(visitor)->gc) > GC_STACK_ENTRIES / 2)
		old_drain_in_parallel(tracer_of(visitor));
}

/* A shared heap without young collections is mostly garbage by the time that it collects. */
static size_t old_count_threads(const struct fallow_heap *heap)
{
	const size_t committed = heap->blocks.committed;
	const size_t expected =
		heap->mutators.has_barrier_free_local ? 2 * heap->pacer.live : committed;

	return gc_markers_available(heap->options.mark_threads,
				    size_max(expected, committed / 32) / BYTES_PER_MARKER + 1);
}

/* Sweeping reads them all in any case, and marking would otherwise miss the cache on each line in turn. */
static ALWAYS_INLINE void old_prefetch_marks(const struct gc_block *block)
{
	const uint64_t *marks = gc_bitmap_of(GC_MARKED, block->span.start);

	if (block_account(block) == FALLOW_SPACE_YOUNG || block->is_huge)
		return;
	for (size_t i = 0; i < GC_BITMAP_WORDS; i += CACHE_LINE / sizeof(*marks))
		__builtin_prefetch(&marks[i], 1, 2);
}

static bool old_scan_roots(struct gc_cycle *cycle, UNUSED size_t budget)
{
	struct fallow_visitor *visitor = &trace_of(cycle->tracer)->visitor;
	struct fallow_heap *heap = visitor->heap;

	heap->collectors.threads = old_count_threads(heap);
	heap->collectors.compactions = 0;
	pinned_find(heap, cycle->kind);
	gc_for_each_block(block, &heap->blocks) {
		if (gc_block_is_immortal(block))
			continue;
		*gc_role_of(block->span.start) = GC_ROLE_MARK;
		relaxed_store(&block->refers_to_shared, false);
		old_prefetch_marks(block);
	}
	pinned_visit(heap, cycle->kind, visitor);
	roots_visit(heap, cycle->kind, visitor);
	holders_visit_all(heap, visitor, old_keep_stack_short);
	return true;
}

static bool old_mark(struct gc_cycle *cycle, size_t budget)
{
	if (budget == GC_UNBOUNDED)
		old_drain_in_parallel(trace_of(cycle->tracer));
	return gc_cycle_mark(cycle, budget);
}

static bool old_process_weak(struct gc_cycle *cycle, size_t budget)
{
	struct spaces *spaces = &heap_of_cycle(cycle)->spaces;

	weak_process(cycle, budget);
	/* Sweeping queues the blocks anew, through the same links. */
	spaces->nursery = NULL;
	space_forget_holes(&spaces->of[FALLOW_SPACE_OLD]);
	space_forget_holes(&spaces->of[FALLOW_SPACE_NON_MOVABLE]);
	return true;
}

static bool old_sweep(struct gc_cycle *cycle, size_t budget)
{
	for (struct gc_block *block; (block = gc_cycle_next_unswept(cycle, &budget));) {
		if (!gc_block_is_immortal(block))
			block_sweep(block);
	}
	block_drop_spares(heap_of_cycle(cycle));
	return !cycle->unswept;
}

const struct gc_collector old_collector = { {
	[GC_PHASE_ROOTS] = old_scan_roots,
	[GC_PHASE_MARKING] = old_mark,
	[GC_PHASE_WEAK] = old_process_weak,
	[GC_PHASE_SWEEPING] = old_sweep,
	[GC_PHASE_COMPACTING] = compact_round,
} };
