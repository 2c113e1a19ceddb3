/* SPDX-License-Identifier: MIT */
/*
 * The tracing loop. An object goes on the stack untouched, and is marked when it comes off: by then
 * it has been prefetched, and its size says how many marks it needs.
 *
 * The stack is bounded. An object that finds it full is marked at once and its tract flagged, and
 * every marked object in a flagged tract is scanned again later.
 */
#include "heap/trace.h"

#include <stdlib.h>

#include "heap/events.h"
#include "heap/marks.h"
#include "heap/move.h"
#include "heap/restored.h"
#include "heap/scavenge.h"
#include "heap/shared.h"
#include "heap/sharing.h"
#include "heap/walk.h"
#include "heap/weak.h"

/* An entry is an address, this flag, and which slice of the elements is next. */
#define ENTRY_MARKED 1
#define ENTRY_SLICE_SHIFT 48
#define SLICES_MAX 0xffff
#define SLICE_MIN 256

#define PREFETCH_DEPTH 8
#define NEAR (2 * KIB)

/* What the loop keeps in registers. The tracer's own top is stale meanwhile. */
struct trace_loop {
	struct tracer *tracer;
	struct atlas_sheet *const *atlas;
	struct tagging tagging;
	uintptr_t watch;
	uintptr_t *top;

	/*
	 * The last header of a plain, fixed class, and what follows from it. The processor guesses
	 * that the next is the same, and so reads an object's slots without waiting for its class.
	 */
	uintptr_t header;
	size_t size;
	uint64_t slots;
};

static ALWAYS_INLINE struct trace_loop trace_enter(struct tracer *tracer)
{
	return (struct trace_loop){
		tracer, atlas, tracer->visitor.tagging, tracer->heap->watch, tracer->top, 0, 0, 0
	};
}

static ALWAYS_INLINE struct atlas_sheet *trace_sheet(const struct trace_loop *loop,
						     const struct fallow_object *object)
{
	return loop->atlas[(uintptr_t)object >> ATLAS_SHEET_SHIFT];
}

static ALWAYS_INLINE bool trace_has_room(const struct trace_loop *loop)
{
	return likely(loop->top < loop->tracer->stack + TRACE_STACK_ENTRIES);
}

static COLD void trace_overflow(struct tracer *tracer, struct fallow_object *object)
{
	if (marks_test(object))
		return;
	marks_set_object(atlas_marks(object), object, object_size(object, object_header(object)),
			 true);
	relaxed_store(&tract_of(object)->needs_rescan, true);
	tracer->has_overflowed = true;
}

static ALWAYS_INLINE void trace_push(struct trace_loop *loop, struct fallow_object *object)
{
	if (trace_has_room(loop))
		*loop->top++ = (uintptr_t)object;
	else
		trace_overflow(loop->tracer, object);
}

/* Returns @object itself if it is to stay. */
static ALWAYS_INLINE struct fallow_object *trace_copy(struct tracer *tracer,
						      struct atlas_sheet *sheet,
						      struct fallow_object *object,
						      uintptr_t header)
{
	struct tract *tract = &sheet->tracts[atlas_tract_index(object)];
	const size_t size = object_size(object, header), needed = move_size(header, size);
	const uint32_t copied = tract->copied + (uint32_t)size;
	char *room = tracer->room.start;

	if (likely(tract->copied && needed <= tracer->room.size &&
		   (copied < SCAVENGE_DENSE || tract->copied >= SCAVENGE_DENSE)))
		tracer->room = (struct span){ room + needed, tracer->room.size - needed };
	else if (!(room = scavenge_find_room(tracer, tract, needed)))
		return object;
	tract->copied = copied;
	move_object(object, header, size, room);
	events_tell(tracer->heap, moved, object, room, needed);
	return (struct fallow_object *)room;
}

static ALWAYS_INLINE struct fallow_object *
trace_edge(struct trace_loop *loop, struct fallow_object *object, unsigned int mode)
{
	struct atlas_sheet *sheet;
	enum tract_fate fate;

	/* Whatever is exempt from an old collection is marked, and trace_scan() will pass it over. */
	if (!(mode & (TRACE_COPYING | TRACE_AWAITING | TRACE_LOCAL))) {
		trace_push(loop, object);
		return object;
	}
	sheet = trace_sheet(loop, object);
	fate = sheet->fates[atlas_tract_index(object)];
	if (!tract_fate_is_traced(fate)) {
		if ((mode & TRACE_LOCAL) && fate == TRACT_SHARED)
			shared_note_holder(loop->tracer->holder);
		return object;
	}
	if (mode & TRACE_AWAITING)
		weak_note_reached(loop->tracer, object);
	if ((mode & TRACE_COPYING) && fate != TRACT_MARK) {
		const uintptr_t header = object->header;

		if (header & HEADER_FORWARDED)
			return header_forwarding(header);
		if (fate == TRACT_COPY)
			object = trace_copy(loop->tracer, sheet, object, header);
	}
	trace_push(loop, object);
	return object;
}

static ALWAYS_INLINE void trace_slot(struct trace_loop *loop, fallow_value *slot, unsigned int mode)
{
	const fallow_value value = *slot;
	struct fallow_object *object = value_object(&loop->tagging, value);
	struct fallow_object *now;

	if (!object)
		return;
	now = trace_edge(loop, object, mode);
	if ((mode & TRACE_COPYING) && now != object)
		*slot = value_moved(value, object, now);
}

static ALWAYS_INLINE void trace_slots(struct trace_loop *loop, fallow_value *words, uint64_t bits,
				      unsigned int mode)
{
	for (; bits; bits &= bits - 1)
		trace_slot(loop, words + __builtin_ctzl(bits), mode);
}

/* A long array is scanned a slice at a time, and the rest left for later or for another marker. */
static ALWAYS_INLINE void trace_elements(struct trace_loop *loop, struct fallow_object *object,
					 const struct class *class, size_t slice, unsigned int mode)
{
	const size_t length = object_length(object);
	const size_t slice_length = SLICE_MIN + length / SLICES_MAX;
	size_t index = slice * slice_length, end = length;

	if (index + slice_length < length && trace_has_room(loop)) {
		end = index + slice_length;
		*loop->top++ = (uintptr_t)object | ENTRY_MARKED | (slice + 1) << ENTRY_SLICE_SHIFT;
	}
	if (class->element.weak | class->element.ephemerons) {
		loop->tracer->top = loop->top;
		for (; index < end; index++)
			visit_layout(&loop->tracer->visitor, object_element(object, class, index),
				     &class->element);
		loop->top = loop->tracer->top;
	} else if (class->public.element_size == WORD) {
		for (fallow_value *slots = object_element(object, class, 0); index < end; index++)
			trace_slot(loop, &slots[index], mode);
	} else {
		for (; index < end; index++)
			trace_slots(loop, object_element(object, class, index),
				    class->element.strong, mode);
	}
}

static ALWAYS_INLINE void trace_scan_generally(struct trace_loop *loop,
					       struct fallow_object *object,
					       const struct class *class, size_t slice,
					       unsigned int mode)
{
	if (!slice && class->is_all_strong) {
		if (class->public.object &&
		    ((mode & TRACE_LOCAL) || !marks_test(class->public.object)))
			trace_edge(loop, class->public.object, mode);
		trace_slots(loop, (fallow_value *)object, class->fixed.strong, mode);
	} else if (!slice) {
		loop->tracer->top = loop->top;
		visit_fixed_part(&loop->tracer->visitor, object);
		loop->top = loop->tracer->top;
	}
	if (layout_slots(&class->element))
		trace_elements(loop, object, class, slice, mode);
}

/* Two markers may both find an object unmarked. Scanning it twice does no harm. */
static ALWAYS_INLINE void trace_scan(struct trace_loop *loop, uintptr_t entry, unsigned int mode)
{
	struct fallow_object *object = (struct fallow_object *)(entry & ADDRESS_MASK);
	struct atlas_sheet *sheet = trace_sheet(loop, object);
	uint64_t *marks = &sheet->marks[atlas_word_index(object)];
	uintptr_t header;

	if (likely(!(entry & ENTRY_MARKED)) && marks_test_in(marks, object))
		return;
	if (mode & TRACE_LOCAL)
		loop->tracer->holder = object;
	header = object_header(object);
	if (unlikely(header != loop->header || (entry & ENTRY_MARKED))) {
		const struct class *class = header_class(header);
		const size_t size = object_size(object, header);

		if (!class->is_plain || class->public.element_size || (entry & ENTRY_MARKED)) {
			if (!(entry & ENTRY_MARKED))
				marks_set_object(marks, object, size, mode & TRACE_PARALLEL);
			if ((~header & loop->watch) && class->has_slots)
				object_set_flags(object, header | HEADER_WATCHED);
			if (class->has_slots || !class->is_plain)
				trace_scan_generally(loop, object, class,
						     entry >> ENTRY_SLICE_SHIFT, mode);
			return;
		}
		loop->header = header;
		loop->size = size;
		loop->slots = class->fixed.strong;
	}
	marks_set_object(marks, object, loop->size, mode & TRACE_PARALLEL);
	if ((~header & loop->watch) && loop->slots)
		object_set_flags(object, header | HEADER_WATCHED);
	trace_slots(loop, (fallow_value *)object, loop->slots, mode);
}

/*
 * An object near the last one is as good as in the cache, and is scanned at once. That keeps to the
 * order in which a structure was built. Any other waits in a queue while it is fetched.
 */
static ALWAYS_INLINE void trace_drain_as(struct tracer *tracer, unsigned int mode)
{
	struct trace_loop loop = trace_enter(tracer);
	const struct sharing *sharing = tracer->sharing;
	uintptr_t queue[PREFETCH_DEPTH], entry = 0;
	size_t queued = 0, taken = 0;

	for (;;) {
		if ((mode & TRACE_PARALLEL) && unlikely(sharing_is_wanted(sharing)))
			loop.top = sharing_give(tracer, loop.top);
		if (likely(loop.top > tracer->stack)) {
			const uintptr_t last = entry;

			entry = *--loop.top;
			if (entry - last + NEAR >= 2 * NEAR) {
				__builtin_prefetch((void *)(entry & ADDRESS_MASK));
				queue[queued++ % PREFETCH_DEPTH] = entry;
				if (queued - taken < PREFETCH_DEPTH) {
					entry = last;
					continue;
				}
				entry = queue[taken++ % PREFETCH_DEPTH];
			}
		} else if (queued != taken) {
			entry = queue[taken++ % PREFETCH_DEPTH];
		} else {
			break;
		}
		trace_scan(&loop, entry, mode);
	}
	tracer->top = loop.top;
	tracer->holder = NULL;
}

/* Each common mode gets a loop of its own, with registers to itself. */
#define TRACE_DRAIN_FOR(name, mode)                      \
	static NOINLINE void name(struct tracer *tracer) \
	{                                                \
		trace_drain_as(tracer, mode);            \
	}

TRACE_DRAIN_FOR(trace_drain_marking, TRACE_MARKING)
TRACE_DRAIN_FOR(trace_drain_copying, TRACE_COPYING)
TRACE_DRAIN_FOR(trace_drain_parallel, TRACE_PARALLEL)
TRACE_DRAIN_FOR(trace_drain_copying_local, TRACE_COPYING | TRACE_LOCAL)
TRACE_DRAIN_FOR(trace_drain_parallel_local, TRACE_PARALLEL | TRACE_LOCAL)
TRACE_DRAIN_FOR(trace_drain_any, tracer->mode)

void trace_drain(struct tracer *tracer)
{
	static void (*const drains[2 * TRACE_LOCAL])(struct tracer * tracer) = {
		[TRACE_MARKING] = trace_drain_marking,
		[TRACE_COPYING] = trace_drain_copying,
		[TRACE_PARALLEL] = trace_drain_parallel,
		[TRACE_COPYING | TRACE_LOCAL] = trace_drain_copying_local,
		[TRACE_PARALLEL | TRACE_LOCAL] = trace_drain_parallel_local,
	};

	(drains[tracer->mode] ? drains[tracer->mode] : trace_drain_any)(tracer);
}

struct fallow_object *trace_reach(struct tracer *tracer, struct fallow_object *object)
{
	struct trace_loop loop = trace_enter(tracer);

	object = trace_edge(&loop, object, tracer->mode);
	tracer->top = loop.top;
	return object;
}

void trace_rescan(struct tracer *tracer, struct fallow_object *object)
{
	if (tracer->top - tracer->stack >= TRACE_STACK_ENTRIES / 64)
		trace_drain(tracer);
	*tracer->top++ = (uintptr_t)object | ENTRY_MARKED;
}

void trace_finish(struct tracer *tracer)
{
	trace_drain(tracer);
	while (tracer->has_overflowed) {
		tracer->has_overflowed = false;
		heap_for_each_tract(tract, tracer->heap) {
			struct walk walk = walk_marked(tract);

			if (!relaxed_load(&tract->needs_rescan))
				continue;
			relaxed_store(&tract->needs_rescan, false);
			walk_for_each(object, walk)
				trace_rescan(tracer, object);
		}
		trace_drain(tracer);
	}
}

struct fallow_object *trace_survivor(struct fallow_object *object)
{
	const enum tract_fate fate = *atlas_fate(object);

	if (!tract_fate_is_traced(fate) || (fate != TRACT_COPY && marks_test(object)))
		return object;
	if (fate != TRACT_MARK && (object->header & HEADER_FORWARDED))
		return header_forwarding(object->header);
	return NULL;
}

static struct fallow_object *trace_visit(struct fallow_visitor *visitor,
					 struct fallow_object *object, const fallow_value *slot)
{
	(void)slot;
	return trace_reach(container_of(visitor, struct tracer, visitor), object);
}

void trace_begin(struct tracer *tracer, struct fallow_heap *heap, unsigned int mode)
{
	tracer->visitor = (struct fallow_visitor){ heap, heap->tagging, trace_visit, weak_note_slot,
						   weak_note_ephemeron };
	tracer->heap = heap;
	tracer->mode =
		mode | (heap->options.shared_heap || restored_may_be_met(heap) ? TRACE_LOCAL : 0);
	tracer->top = tracer->stack;
}

struct tracer *tracer_create(void)
{
	struct tracer *tracer = malloc(sizeof(*tracer));

	return tracer ? memset(tracer, 0, offsetof(struct tracer, stack)) : NULL;
}

void tracer_destroy(struct tracer *tracer)
{
	if (!tracer)
		return;
	vector_free(&tracer->weak_slots);
	vector_free(&tracer->ephemerons);
	free(tracer);
}
