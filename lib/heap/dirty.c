/* SPDX-License-Identifier: MIT */
/* Tracks a barrier-free heap's old tracts. One that is not tracked counts as written all over. */
#include "heap/dirty.h"

#include <errno.h>

#include "heap/walk.h"

static bool dirty_may_hold_young(const struct tract *tract)
{
	if (tract->rules == FALLOW_SPACE_YOUNG || tract->rules == FALLOW_SPACE_READ_ONLY)
		return false;
	return !tract->is_huge || object_class((void *)tract->span.start)->has_slots;
}

/* The run of tracked tracts that begins with @tract; or an empty span if none does. */
static struct span dirty_run_from(const struct tract *tract)
{
	const struct tract *other = atlas_find(tract->heap, (uintptr_t)tract->span.start - 1);
	struct span run = { tract->span.start, 0 };

	if (other && other->is_tracked)
		return run;
	for (other = tract; other && other->is_tracked;
	     other = atlas_find(tract->heap, (uintptr_t)span_end(run)))
		run.size += other->span.size;
	return run;
}

static bool dirty_note(struct span pages, void *data)
{
	struct vector *written = data;

	return vector_push(written, (uintptr_t)pages.start) && vector_push(written, pages.size);
}

static void dirty_lose_track(struct fallow_heap *heap, bool sound)
{
	heap_for_each_tract(tract, heap) {
		/* A child's copy of the descriptor would keep the registration alive. */
		if (sound)
			dirty_forget(tract);
		tract->is_tracked = false;
	}
	tracker_close(&heap->tracker);
}

void dirty_gather(struct fallow_heap *heap, enum fallow_collection kind)
{
	if (heap->tracker.owner && !tracker_is_sound(&heap->tracker))
		dirty_lose_track(heap, false);
	vector_clear(&heap->written);
	heap->has_forgotten |= !heap->tracker.owner;
	heap_for_each_tract(tract, heap) {
		const struct span run = dirty_run_from(tract);

		if (kind != FALLOW_COLLECT_YOUNG || heap->has_forgotten)
			break;
		if (run.size && tracker_scan(&heap->tracker, run, dirty_note, &heap->written))
			dirty_lose_track(heap, true);
		heap->has_forgotten = !heap->tracker.owner ||
				      (!tract->is_tracked && dirty_may_hold_young(tract) &&
				       !dirty_note(tract->span, &heap->written));
	}
}

static void dirty_rescan_huge(struct tracer *tracer, const struct tract *tract, struct span pages)
{
	struct fallow_object *object = (struct fallow_object *)tract->span.start;
	const struct class *class = object_class(object);
	const size_t fixed = class->public.fixed_size, step = class->public.element_size;
	const size_t from = (size_t)(pages.start - tract->span.start);

	tracer->holder = object;
	if (from < fixed || class->trace)
		visit_fixed_part(&tracer->visitor, object);
	for (size_t i = step ? size_excess(from, fixed) / step : 0;
	     layout_slots(&class->element) && i < object_length(object) &&
	     fixed + i * step < from + pages.size;
	     i++) {
		tracer->holder = object;
		visit_layout(&tracer->visitor, object_element(object, class, i), &class->element);
		if (i % 256 == 255)
			trace_drain(tracer);
	}
	trace_drain(tracer);
}

/* A tract's written pages come in order, so one walk serves them all. */
struct dirty_cursor {
	struct walk walk;
	struct fallow_object *object;
};

static void dirty_rescan_pages(struct tracer *tracer, struct dirty_cursor *cursor,
			       const struct tract *tract, struct span pages)
{
	if (cursor->walk.tract != tract) {
		cursor->walk = walk_marked(tract);
		cursor->object = walk_next(&cursor->walk);
	}
	for (; cursor->object && (char *)cursor->object < span_end(pages);
	     cursor->object = walk_next(&cursor->walk)) {
		if (cursor->walk.at > pages.start && object_class(cursor->object)->has_slots)
			trace_rescan(tracer, cursor->object);
	}
}

void dirty_rescan(struct tracer *tracer)
{
	const struct vector *written = &tracer->heap->written;
	struct dirty_cursor cursor = { 0 };

	for (size_t i = 0; i < written->count; i += 2) {
		struct span rest = { (char *)written->words[i], written->words[i + 1] };

		while (rest.size) {
			const struct tract *tract = tract_of(rest.start)->first;
			const struct span pages = span_common(rest, tract->span);

			if (tract->is_huge)
				dirty_rescan_huge(tracer, tract, pages);
			else
				dirty_rescan_pages(tracer, &cursor, tract, pages);
			rest = span_between(span_end(pages), span_end(rest));
		}
	}
}

void dirty_arm(struct fallow_heap *heap)
{
	if (!heap->tracker.owner && !heap->cannot_track)
		heap->cannot_track = tracker_open(&heap->tracker) == -EOPNOTSUPP;
	if (!heap->tracker.owner)
		return;
	heap_for_each_tract(tract, heap) {
		if (!tract->is_tracked && dirty_may_hold_young(tract))
			tract->is_tracked = !tracker_add(&heap->tracker, tract->span);
	}
	/* Should this fail, pages only go on counting as written. */
	heap_for_each_tract(tract, heap) {
		const struct span run = dirty_run_from(tract);

		if (run.size)
			tracker_arm(&heap->tracker, run);
	}
}

void dirty_forget(struct tract *tract)
{
	if (tract->is_tracked)
		tracker_remove(&tract->heap->tracker, tract->span);
	tract->is_tracked = false;
}

void dirty_destroy(struct fallow_heap *heap)
{
	dirty_lose_track(heap, heap->tracker.owner && tracker_is_sound(&heap->tracker));
	vector_free(&heap->written);
}
