/* SPDX-License-Identifier: MIT */
/* Walks rows of objects by their sizes. It never meets one that a collection has found dead. */
#include "heap/walk.h"

#include <string.h>

#include "base/message.h"
#include "heap/marks.h"
#include "heap/restored.h"
#include "heap/sweep.h"

struct walk walk_marked(const struct tract *tract)
{
	return (struct walk){ tract, tract->span.start, tract->span.start, tract->span.start,
			      false };
}

struct walk walk_all(const struct tract *tract)
{
	struct walk walk = walk_marked(tract);

	if (tract_fate_is_traced(*tract_fate(tract)))
		walk.young_end = tract->is_huge ? span_end(tract->span) : tract->swept;
	return walk;
}

static bool walk_next_row(struct walk *walk)
{
	const char *end = span_end(walk->tract->span);

	for (; walk->at < end; walk->at = walk->row_end) {
		walk->row_is_young = !marks_test(walk->at);
		walk->row_end = marks_find(span_between(walk->at, end), walk->row_is_young);
		if (!walk->row_is_young)
			return true;
		if (walk->at < walk->young_end &&
		    walk->row_end - walk->at >= SWEEP_YOUNG_HOLE_MIN && *(uintptr_t *)walk->at)
			return true;
	}
	return false;
}

struct fallow_object *walk_next(struct walk *walk)
{
	struct fallow_object *object = (struct fallow_object *)walk->at;
	uintptr_t header;

	if (walk->tract->is_huge) {
		walk->at = span_end(walk->tract->span);
		if ((char *)object != walk->tract->span.start)
			return NULL;
		return marks_test(object) || walk->young_end > (char *)object ? object : NULL;
	}
	if (walk->at < walk->row_end && walk->row_is_young && !object->header)
		walk->at = walk->row_end;
	if (walk->at >= walk->row_end && !walk_next_row(walk))
		return NULL;
	object = (struct fallow_object *)walk->at;
	header = object_header(object);
	if (unlikely(!header_class(header) || header_class(header)->magic != CLASS_MAGIC))
		message_abort(
			"heap corruption: the object at %p has the header %#lx, which names no class",
			(void *)object, header);
	walk->at += object_size(object, header);
	return object;
}

void walk_index(struct tract *tract)
{
	struct walk walk = walk_all(tract);

	if (tract->indexed_at == tract->heap->epoch)
		return;
	tract->indexed_at = tract->heap->epoch;
	if (tract->is_huge)
		return;
	memset(atlas_starts(tract->span.start), 0, TRACT_MARK_WORDS * sizeof(uint64_t));
	walk_for_each(object, walk)
		*atlas_starts(object) |= UINT64_C(1) << marks_bit(object);
}

struct fallow_object *walk_find(const struct tract *tract, char *address)
{
	char *start = tract->span.start;
	struct fallow_object *object;

	if (!tract->is_huge) {
		const uint64_t *word = atlas_starts(address);
		uint64_t bits = *word & ~UINT64_C(0) >> (63 - marks_bit(address));

		for (start = address_down(address, 64 * WORD); !bits; start -= 64 * WORD) {
			if (start == tract->span.start)
				return NULL;
			bits = *--word;
		}
		start += size_log2(bits) * WORD;
	}
	object = (struct fallow_object *)start;
	return address < start + object_size(object, object_header(object)) ? object : NULL;
}

bool walk_heap(const struct fallow_heap *heap, bool (*visit)(void *object, void *data), void *data)
{
	heap_for_each_tract(tract, heap) {
		struct walk walk = walk_all(tract);

		walk_for_each(object, walk) {
			if (!visit(object, data))
				return false;
		}
	}
	return restored_iterate(heap, visit, data);
}
