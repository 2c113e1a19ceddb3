/* SPDX-License-Identifier: MIT */
/*
 * Young collections. Each traces the nursery, from the roots and from the old objects that may refer to it.
 * It promotes every survivor, and so leaves no young object.
 */
#include "base/kernel/geometry.h"
#include "base/settings.h"
#include "heap/collectors/promote.h"
#include "heap/collectors/trace.h"
#include "heap/collectors/weak.h"
#include "heap/objects/class.h"
#include "heap/roots/holders.h"
#include "heap/roots/pinned.h"
#include "heap/roots/roots.h"
#include "heap/spaces/walk.h"

#define SLOTS_PREFETCHED 8

/* A thread is worth waking for about this many bytes of survivors. A remembered object counts as so many. */
#define BYTES_PER_THREAD MIB
#define REMEMBERED_BYTES 64

/* The slots come first, so that no helper is scanning an object while one of its slots is visited. */
static void young_scan_remembered(struct tracer *tracer, const struct remembered *set)
{
	const size_t slot_count = remembered_slot_count(set);

	for (size_t i = 0; i < slot_count; i++) {
		if (i + SLOTS_PREFETCHED < slot_count)
			__builtin_prefetch(remembered_slot_at(set, i + SLOTS_PREFETCHED)->slot);
		tracer->holder = *remembered_slot_at(set, i);
		visit_one_slot(&tracer->visitor, tracer->holder.object, tracer->holder.slot);
		tracer->holder = (struct remembered_slot){ 0 };
		trace_keep_stack_short(&tracer->visitor);
	}
	for (size_t i = 0; i < set->objects.count; i++)
		trace_rescan(tracer, remembered_object_at(set, i));
}

/*
 * Visits a @part of an old object on a written page. The object may be dead, and must not keep others for a concurrent
 * cycle unless that has marked it. If the cycle does so later, it scans the object then.
 */
static void young_visit_written(struct tracer *tracer, struct fallow_object *object,
				struct span part, bool with_fixed_part)
{
	const unsigned int flags = tracer->flags;

	if (cohort_is_white(tracer->visitor.heap->spaces.condemned, object))
		tracer->flags &= ~(unsigned int)TRACE_SHADING;
	tracer->holder.object = object;
	if (with_fixed_part)
		visit_fixed_part(&tracer->visitor, object);
	visit_elements_in(&tracer->visitor, object, part);
	tracer->flags = flags;
	tracer->holder.object = NULL;
	trace_keep_stack_short(&tracer->visitor);
}

static void young_scan_huge(struct tracer *tracer, struct gc_block *block, struct span pages)
{
	struct fallow_object *object = (struct fallow_object *)block->span.start;
	const struct class *class = object_class(object);
	const bool with_fixed_part =
		pages.start < block->span.start + class->fixed_size || class->trace;

	for (char *page = pages.start; page < span_end(pages); page += geometry_page())
		young_visit_written(tracer, object, (struct span){ page, geometry_page() },
				    with_fixed_part && page == pages.start);
}

/* Walks from the nearest entry of the crossing map, and fills in more on the way. */
static void young_scan_pages(struct tracer *tracer, struct gc_block *block, struct span pages)
{
	char *const start = block->span.start;
	uint16_t *crossings = gc_crossings_of(start);
	size_t page = (size_t)(pages.start - start) / GC_PAGE_SIZE;
	struct walk walk = walk_bitmap(block, GC_ALLOCATED);
	struct fallow_object *object;

	while (page && !crossings[page])
		page--;
	walk.at = walk.row_end = start + crossings[page] * WORD;
	while ((object = walk_next(&walk)) && (char *)object < span_end(pages)) {
		for (; start + page * GC_PAGE_SIZE < walk.at; page++) {
			if (start + page * GC_PAGE_SIZE >= (char *)object)
				crossings[page] =
					(uint16_t)((size_t)((char *)object - start) / WORD);
		}
		if (walk.at <= pages.start || !object_class(object)->has_slots)
			continue;
		if (cohort_is_white(tracer->visitor.heap->spaces.condemned, object))
			young_visit_written(tracer, object, span_between((char *)object, walk.at),
					    true);
		else
			trace_rescan(tracer, object);
	}
}

static void young_scan_dirty(struct tracer *tracer, const struct vector *runs)
{
	for (size_t i = 0; i < runs->count; i += 2) {
		for (struct span rest = { (char *)runs->words[i], runs->words[i + 1] };
		     rest.size;) {
			struct gc_block *block = gc_block_of(rest.start)->first;
			const struct span pages = span_common(rest, block->span);

			if (block_drop_dead(block))
				(block->is_huge ? young_scan_huge : young_scan_pages)(tracer, block,
										      pages);
			rest = span_between(span_end(pages), span_end(rest));
		}
	}
}

/* Listeners hear of moves in order, on the thread that collects. */
static size_t young_count_threads(struct fallow_heap *heap)
{
	const struct remembered *set = &heap->roots.remembered;
	const size_t expected = size_min(heap->collectors.survived, heap->pacer.spent) +
				remembered_count(set) * REMEMBERED_BYTES;
	size_t useful = expected / BYTES_PER_THREAD;

	/* Every other collection then has a team, however little there is to do. */
	if (settings.stress && heap->options.mark_threads)
		useful = gc_pacer_collections(&heap->pacer) % 2 ? GC_MARKERS_MAX : 1;
	/* The helpers take blocks, and cannot ask the cgroup. */
	if (useful <= 1 || heap->listeners.of_moves ||
	    !gc_pacer_cgroup_allows(&heap->pacer, heap->blocks.committed, expected, false))
		return 1;
	return gc_markers_available(heap->options.mark_threads, useful);
}

/* A team leaves all blocks in place from the start if one tracer would come to do so, since that needs no locks. */
static void young_give_roles(struct tracer *tracer)
{
	struct fallow_heap *heap = tracer->visitor.heap;
	bool are_all_promoted;

	tracer->may_promote_dense = !settings.stress && block_may_be_promoted(heap);
	tracer->dense_blocks = heap->collectors.survivors_are_dense;
	are_all_promoted =
		heap->collectors.threads > 1 && tracer->may_promote_dense && tracer->dense_blocks;
	for (const struct gc_block *block = heap->spaces.nursery; block; block = block->next) {
		const bool may_move = block_is_ordinary_young(block) &&
				      block->pinned_at != heap->spaces.epoch && !are_all_promoted;

		*gc_role_of(block->span.start) = may_move ? GC_ROLE_EVACUATE : GC_ROLE_PROMOTE;
	}
}

static void young_scan_holders(struct tracer *tracer)
{
	struct fallow_heap *heap = tracer->visitor.heap;
	const uint64_t started_at = heap->mutators.first_local ? clock_now() : 0;

	holders_visit_young(heap, &tracer->visitor, trace_keep_stack_short);
	heap->collectors.holders_cost = started_at ? clock_now() - started_at : 0;
}

/* Written pages are left until the team has gone, since a walk must not meet an object that is half promoted. */
static bool young_scan_roots(struct gc_cycle *cycle, UNUSED size_t budget)
{
	struct tracer *tracer = trace_of(cycle->tracer);
	struct fallow_heap *heap = tracer->visitor.heap;
	struct gc_team team;

	ASSERT(!heap->roots.remembered.is_incomplete);
	heap->collectors.threads = young_count_threads(heap);
	heap->collectors.survived = heap->collectors.survived_densely = 0;
	pinned_find(heap, cycle->kind);
	for (struct gc_block *block = heap->spaces.nursery; block && class_any_has_interior();
	     block = block->next)
		walk_index(block);
	young_give_roles(tracer);
	pinned_visit(heap, cycle->kind, &tracer->visitor);
	roots_visit(heap, cycle->kind, &tracer->visitor);
	gc_tracer_open(&tracer->gc, &team, heap->collectors.threads);
	young_scan_remembered(tracer, &heap->roots.remembered);
	young_scan_holders(tracer);
	if (tracer->gc.team)
		gc_tracer_drain(&tracer->gc);
	gc_tracer_close(&tracer->gc);
	young_scan_dirty(tracer, &heap->roots.dirty_pages);
	return true;
}

static bool young_process_weak(struct gc_cycle *cycle, size_t budget)
{
	weak_process(cycle, budget);
	promote_give_back(trace_of(cycle->tracer));
	/* These have gone unused for a whole nursery. */
	block_drop_spares(heap_of_cycle(cycle));
	return true;
}

static bool young_sweep(struct gc_cycle *cycle, size_t budget)
{
	struct fallow_heap *heap = heap_of_cycle(cycle);
	struct collectors *collectors = &heap->collectors;

	for (; heap->spaces.nursery && budget; budget = size_excess(budget, GC_BLOCK_WORK)) {
		struct gc_block *block = heap->spaces.nursery;
		const bool was_all_young = block_is_ordinary_young(block);
		size_t survivors = relaxed_load(&block->copied);

		heap->spaces.nursery = block->next;
		collectors->moved_bytes += survivors;
		relaxed_store(&block->copied, 0);
		survivors += block_sweep(block);
		collectors->survived += was_all_young ? survivors : 0;
		collectors->survived_densely +=
			was_all_young && survivors >= PROMOTE_DENSE ? survivors : 0;
	}
	collectors->survivors_are_dense = collectors->survived_densely > collectors->survived / 2;
	return !heap->spaces.nursery;
}

const struct gc_collector young_collector = { {
	[GC_PHASE_ROOTS] = young_scan_roots,
	[GC_PHASE_MARKING] = gc_cycle_mark,
	[GC_PHASE_WEAK] = young_process_weak,
	[GC_PHASE_SWEEPING] = young_sweep,
} };
