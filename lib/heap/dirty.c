/* SPDX-License-Identifier: MIT */
/* Tracks a barrier-free heap's old tracts. One that is not tracked counts as written all over. */
#include "heap/dirty.h"

#include <errno.h>

#include "base/kernel/clock.h"
#include "base/kernel/geometry.h"
#include "heap/sizing.h"
#include "heap/walk.h"

/* Past this much, and this share of the old objects, faults and rescans cost more than marking all. */
#define WRITTEN_FREE (16 * MIB)
#define WRITTEN_SHARE 4

#define REST_LEAST 8
#define REST_MOST 64

static bool dirty_may_hold_young(const struct tract *tract)
{
	if (tract->rules == FALLOW_SPACE_YOUNG || tract->rules == FALLOW_SPACE_READ_ONLY)
		return false;
	return !tract->is_huge || object_class((void *)tract->span.start)->has_slots;
}

struct span dirty_run_from(const struct tract *tract, bool (*belongs)(const struct tract *tract))
{
	const struct tract *other = atlas_find(tract->heap, (uintptr_t)tract->span.start - 1);
	struct span run = { tract->span.start, 0 };

	if (other && belongs(other))
		return run;
	for (other = tract; other && belongs(other);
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

bool dirty_check_tracker(struct fallow_heap *heap)
{
	if (heap->tracker.is_open && !tracker_is_sound(&heap->tracker))
		dirty_lose_track(heap, false);
	return heap->tracker.is_open;
}

bool dirty_open_tracker(struct fallow_heap *heap)
{
	if (!heap->tracker.is_open && !heap->cannot_track)
		heap->cannot_track = tracker_open(&heap->tracker) == -EOPNOTSUPP;
	return heap->tracker.is_open;
}

static void dirty_judge(struct fallow_heap *heap, size_t written)
{
	if (written <= size_max(WRITTEN_FREE, sizing_occupied(heap) / WRITTEN_SHARE)) {
		heap->last_tracking_rest -= heap->last_tracking_rest > 0;
		return;
	}
	heap->tracking_rest = heap->last_tracking_rest =
		(unsigned int)size_min(2 * heap->last_tracking_rest + REST_LEAST, REST_MOST);
	heap->has_forgotten = true;
}

void dirty_gather(struct fallow_heap *heap, enum fallow_collection kind)
{
	const uint64_t started_at = clock_now();
	size_t written = 0;

	heap->has_forgotten |= !dirty_check_tracker(heap) || heap->tracking_rest;
	vector_clear(&heap->written);
	heap_for_each_tract(tract, heap) {
		const struct span run = dirty_run_from(tract, dirty_is_tracked);

		if (kind != FALLOW_COLLECT_YOUNG || heap->has_forgotten)
			break;
		if (run.size && tracker_scan(&heap->tracker, run, dirty_note, &heap->written))
			dirty_lose_track(heap, true);
		heap->has_forgotten = !heap->tracker.is_open ||
				      (!tract->is_tracked && dirty_may_hold_young(tract) &&
				       !dirty_note(tract->span, &heap->written));
	}
	for (size_t i = 1; i < heap->written.count; i += 2)
		written += heap->written.words[i];
	/* Arming takes as long again. */
	heap->sizing.tracking_cost =
		2 * (clock_now() - started_at) + written / geometry_page() * DIRTY_FAULT_COST;
	/* Only a young collection moves survivors to another node. */
	if (kind == FALLOW_COLLECT_YOUNG && !heap->has_forgotten && tracts_may_be_promoted(heap))
		dirty_judge(heap, written);
}

static void dirty_rescan_huge(struct tracer *tracer, const struct tract *tract, struct span pages)
{
	struct fallow_object *object = (struct fallow_object *)tract->span.start;
	const struct class *class = object_class(object);

	tracer->holder = object;
	if (pages.start < tract->span.start + class->public.fixed_size || class->trace)
		visit_fixed_part(&tracer->visitor, object);
	for (char *page = pages.start; page < span_end(pages); page += geometry_page()) {
		tracer->holder = object;
		visit_elements_in(&tracer->visitor, object, (struct span){ page, geometry_page() });
		trace_drain(tracer);
	}
}

/* Walks from the nearest landmark, and leaves more on the way. */
static void dirty_rescan_pages(struct tracer *tracer, const struct tract *tract, struct span pages)
{
	char *const start = tract->span.start;
	uint16_t *landmarks = atlas_landmarks(start);
	size_t step = (size_t)(pages.start - start) / LANDMARK_STEP;
	struct walk walk = walk_marked(tract);

	while (step && !landmarks[step])
		step--;
	walk.at = walk.row_end = start + landmarks[step] * WORD;
	walk_for_each(object, walk) {
		if ((char *)object >= span_end(pages))
			break;
		for (; start + step * LANDMARK_STEP < walk.at; step++) {
			if (start + step * LANDMARK_STEP >= (char *)object)
				landmarks[step] =
					(uint16_t)((size_t)((char *)object - start) / WORD);
		}
		if (walk.at > pages.start && object_class(object)->has_slots)
			trace_rescan(tracer, object);
	}
}

void dirty_rescan(struct tracer *tracer)
{
	const struct vector *written = &tracer->heap->written;

	for (size_t i = 0; i < written->count; i += 2) {
		struct span rest = { (char *)written->words[i], written->words[i + 1] };

		while (rest.size) {
			const struct tract *tract = tract_of(rest.start)->first;
			const struct span pages = span_common(rest, tract->span);

			if (tract->is_huge)
				dirty_rescan_huge(tracer, tract, pages);
			else
				dirty_rescan_pages(tracer, tract, pages);
			rest = span_between(span_end(pages), span_end(rest));
		}
	}
}

void dirty_arm(struct fallow_heap *heap)
{
	/* The nursery has had all the headroom, in which time any program writes much. */
	if (heap->tracking_rest == 1)
		sizing_rest(heap);
	if ((heap->tracking_rest && --heap->tracking_rest) || !dirty_open_tracker(heap))
		return;
	heap_for_each_tract(tract, heap) {
		if (!tract->is_tracked && dirty_may_hold_young(tract))
			tract->is_tracked = !tracker_add(&heap->tracker, tract->span);
	}
	/* Should this fail, pages only go on counting as written. */
	heap_for_each_tract(tract, heap) {
		const struct span run = dirty_run_from(tract, dirty_is_tracked);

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
	dirty_lose_track(heap, heap->tracker.is_open && tracker_is_sound(&heap->tracker));
	vector_free(&heap->written);
}
