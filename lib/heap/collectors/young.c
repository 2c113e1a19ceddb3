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
#include "heap/roots/roots.h"
#include "heap/spaces/walk.h"

#define SLOTS_PREFETCHED 8
#define SLOTS_PER_DRAIN 256

static void young_scan_remembered(struct tracer *tracer, const struct roots *roots)
{
	const struct vector *slots = &roots->remembered_slots;

	for (size_t i = 0; i < roots->remembered.count; i++)
		trace_rescan(tracer, (struct fallow_object *)roots->remembered.words[i]);
	for (size_t i = 0; i < slots->count; i++) {
		if (i + SLOTS_PREFETCHED < slots->count)
			__builtin_prefetch((void *)slots->words[i + SLOTS_PREFETCHED]);
		fallow_visit(&tracer->visitor, (fallow_value *)slots->words[i]);
		if (i % SLOTS_PER_DRAIN == SLOTS_PER_DRAIN - 1)
			gc_tracer_drain(&tracer->gc);
	}
}

static void young_scan_huge(struct tracer *tracer, const struct gc_block *block, struct span pages)
{
	struct fallow_object *object = (struct fallow_object *)block->span.start;
	const struct class *class = object_class(object);

	tracer->holder = object;
	if (pages.start < block->span.start + class->public.fixed_size || class->trace)
		visit_fixed_part(&tracer->visitor, object);
	for (char *page = pages.start; page < span_end(pages); page += geometry_page()) {
		tracer->holder = object;
		visit_elements_in(&tracer->visitor, object, (struct span){ page, geometry_page() });
		gc_tracer_drain(&tracer->gc);
	}
}

/* Walks from the nearest entry of the crossing map, and fills in more on the way. */
static void young_scan_pages(struct tracer *tracer, const struct gc_block *block, struct span pages)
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
		if (walk.at > pages.start && object_class(object)->has_slots)
			trace_rescan(tracer, object);
	}
}

static void young_scan_dirty(struct tracer *tracer, const struct vector *runs)
{
	for (size_t i = 0; i < runs->count; i += 2) {
		for (struct span rest = { (char *)runs->words[i], runs->words[i + 1] };
		     rest.size;) {
			const struct gc_block *block = gc_block_of(rest.start)->first;
			const struct span pages = span_common(rest, block->span);

			(block->is_huge ? young_scan_huge : young_scan_pages)(tracer, block, pages);
			rest = span_between(span_end(pages), span_end(rest));
		}
	}
}

static bool young_scan_roots(struct gc_cycle *cycle, UNUSED size_t budget)
{
	struct tracer *tracer = trace_of(cycle->tracer);
	struct fallow_heap *heap = tracer->visitor.heap;

	ASSERT(!heap->roots.has_forgotten);
	tracer->may_promote_dense = !settings.stress && block_may_be_promoted(heap);
	tracer->dense_blocks = heap->collectors.survivors_are_dense;
	heap->collectors.survived = heap->collectors.survived_densely = 0;
	roots_pin(heap, cycle->kind);
	for (const struct gc_block *block = heap->spaces.nursery; block; block = block->next) {
		const bool may_move = block_account(block) == FALLOW_SPACE_YOUNG &&
				      block->pinned_at != heap->spaces.epoch;

		*gc_role_of(block->span.start) = may_move ? GC_ROLE_EVACUATE : GC_ROLE_PROMOTE;
	}
	roots_visit_pinned(heap, cycle->kind, &tracer->visitor);
	roots_visit(heap, cycle->kind, &tracer->visitor);
	young_scan_remembered(tracer, &heap->roots);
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
		const bool was_all_young = block_account(block) == FALLOW_SPACE_YOUNG;
		size_t survivors = block->copied;

		heap->spaces.nursery = block->next;
		collectors->moved_bytes += block->copied;
		block->copied = 0;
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
