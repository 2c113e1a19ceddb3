/* SPDX-License-Identifier: MIT */
/* Enters snapshots in the side metadata, and follows which of their chunks refer to the rest of the heap. */
#include "heap/spaces/restored.h"

#include <errno.h>
#include <stdlib.h>

#include "base/checkers.h"
#include "base/kernel/geometry.h"
#include "heap/spaces/block.h"

enum chunk_flag {
	CHUNK_WRITTEN = 1,
	CHUNK_HAS_YOUNG = 2, /* in a slot that is not remembered otherwise */
};

#define restored_for_each(restored, heap)                                   \
	for (struct restored *restored = (heap)->spaces.restored; restored; \
	     (restored) = (restored)->next)

static size_t restored_chunks(const struct restored *restored)
{
	return restored->span.size / RESTORED_CHUNK;
}

static struct span restored_chunk(const struct restored *restored, size_t index)
{
	return (struct span){ restored->span.start + index * RESTORED_CHUNK, RESTORED_CHUNK };
}

static _Atomic uint8_t *restored_flags(const struct restored *restored, const void *address)
{
	return &restored->flags[(size_t)((const char *)address - restored->span.start) /
				RESTORED_CHUNK];
}

uintptr_t restored_header_flags(const struct fallow_heap *heap, const struct class *class)
{
	return class->has_slots && !heap->kind.tracks_writes ? HEADER_BARRIER : 0;
}

int restored_add(struct fallow_heap *heap, struct restored *restored)
{
	heap_assert_stopped(heap);
	restored->flags = calloc(restored_chunks(restored) + 1, 1);
	if (!restored->flags || (restored->span.size && gc_metadata_cover(restored->span))) {
		free((void *)restored->flags);
		return -ENOMEM;
	}
	gc_metadata_populate(restored->span);
	for (char *at = restored->span.start; at < span_end(restored->span); at += GC_BLOCK_SIZE) {
		struct gc_block *block = gc_block_of(at);

		block->span = span_common((struct span){ at, GC_BLOCK_SIZE }, restored->span);
		block->first = block;
		block->restored = restored;
		block->salt = heap->spaces.next_salt++ << GC_BLOCK_SHIFT;
		block->space = FALLOW_SPACE_SNAPSHOT;
		block->is_huge = block->is_in_huge_space = block->is_sealed = block->is_tracked =
			false;
		__atomic_store_n(&block->owner, &heap->blocks, __ATOMIC_RELEASE);
	}
	checkers_add_roots(restored->span);
	restored->next = heap->spaces.restored;
	heap->spaces.restored = restored;
	return 0;
}

void restored_destroy(struct fallow_heap *heap)
{
	while (heap->spaces.restored) {
		struct restored *restored = heap->spaces.restored;

		heap->spaces.restored = restored->next;
		for (char *at = restored->span.start; at < span_end(restored->span);
		     at += GC_BLOCK_SIZE)
			__atomic_store_n(&gc_block_of(at)->owner, NULL, __ATOMIC_RELAXED);
		checkers_remove_roots(restored->span);
		free((void *)restored->flags);
		restored->close(restored);
	}
}

bool restored_may_be_met(struct fallow_heap *heap)
{
	heap_for_each_referrer(referrer, heap) {
		if (referrer->spaces.restored)
			return true;
	}
	return false;
}

static void restored_flag(const struct restored *restored, const void *address, uint8_t flags)
{
	if ((relaxed_load(restored_flags(restored, address)) & flags) != flags)
		atomic_fetch_or(restored_flags(restored, address), flags);
}

/* A small object is remembered whole, as an old one is. Any other keeps its barrier flag. */
void restored_barrier(struct remembered *set, struct fallow_object *object,
		      const fallow_value *slot, const struct fallow_object *target)
{
	struct restored *restored = gc_block_of(object)->restored;
	struct fallow_heap *heap = heap_of_block(gc_block_of(object));
	const struct span whole = { (char *)object, object_size(object, object_header(object)) };
	uint8_t flags = CHUNK_WRITTEN;

	if (whole.size <= RESTORED_WHOLE &&
	    remembered_add_object(set, object, heap->kind.has_many_threads)) {
		restored_flag(restored, object, CHUNK_WRITTEN);
		return;
	}
	if (!target || span_contains(restored->span, target))
		return;
	if (block_holds_young(target)) {
		flags |= CHUNK_HAS_YOUNG;
		relaxed_store(&restored->has_young, true);
	}
	if (span_contains(whole, slot))
		restored_flag(restored, slot, flags);
	if (object_class(object)->trace || !span_contains(whole, slot))
		restored_flag(restored, object, flags);
}

static bool restored_is_mortal(const struct fallow_heap *heap, uintptr_t address)
{
	const struct gc_block *block = address ? block_find_visible(heap, address) : NULL;

	return block && block->space != FALLOW_SPACE_SNAPSHOT;
}

/* Whether any word of @part, be it a slot or not, could lead to a mortal object. */
static bool restored_may_refer_out(const struct fallow_heap *heap, struct span part)
{
	for (const char *at = part.start; at < span_end(part); at += WORD) {
		const fallow_value word = *(const fallow_value *)(const void *)at;
		const struct fallow_object *object = value_object(&heap->tagging, word);

		if (restored_is_mortal(heap, object ? (uintptr_t)object : word))
			return true;
	}
	return false;
}

/* One pass over a snapshot's chunks. */
struct restored_pass {
	const struct fallow_heap *heap;
	struct fallow_visitor *visitor;
	struct fallow_object **holder;
	const struct fallow_object *traced; /* the last large object whose callback has run */
};

/* Looking at a large object may load its neighbouring chunks, so it is done only if the part may refer out. */
static void restored_visit_part(struct restored_pass *pass, struct span part)
{
	struct fallow_object *object = *pass->holder;
	const bool is_first = part.start == (char *)object;

	if (!(is_first && object_class(object)->trace && heap_has_barriers(pass->heap)) &&
	    !restored_may_refer_out(pass->heap, part))
		return;
	if (pass->traced != object && (is_first || object_class(object)->trace))
		visit_fixed_part(pass->visitor, object);
	pass->traced = object;
	visit_elements_in(pass->visitor, object, part);
}

/* The object at *@at in @chunk, which is moved past it; or NULL. */
static struct fallow_object *restored_next(struct span chunk, char **at)
{
	struct fallow_object *object;

	while (*at < span_end(chunk) && !*(const uintptr_t *)(void *)*at)
		*at += WORD;
	if (*at >= span_end(chunk))
		return NULL;
	object = (struct fallow_object *)(void *)*at;
	*at += object_size(object, object_header(object));
	return object;
}

static void restored_visit_chunk(struct restored_pass *pass, const struct restored *restored,
				 size_t index)
{
	const struct restored_overlap overlap = restored->overlaps[index];
	const struct span chunk = restored_chunk(restored, index);
	char *at = chunk.start + overlap.bytes;

	*pass->holder = (struct fallow_object *)(void *)(chunk.start - overlap.words_before * WORD);
	if (overlap.bytes)
		restored_visit_part(pass, span_between(chunk.start, at));
	while ((*pass->holder = restored_next(chunk, &at))) {
		if (at > span_end(chunk))
			restored_visit_part(pass,
					    span_between((char *)*pass->holder, span_end(chunk)));
		else if (object_class(*pass->holder)->has_slots)
			visit_object(pass->visitor, *pass->holder);
	}
}

/* Without a barrier, any chunk that has been loaded may have been written. */
static bool restored_chunk_is_flagged(const struct fallow_heap *heap,
				      const struct restored *restored, size_t index,
				      enum fallow_collection kind)
{
	if (!heap_has_barriers(heap))
		return restored->loaded[index];
	return relaxed_load(&restored->flags[index]) &
	       (kind == FALLOW_COLLECT_YOUNG ? CHUNK_HAS_YOUNG : CHUNK_WRITTEN);
}

void restored_visit(struct fallow_heap *heap, enum fallow_collection kind,
		    struct fallow_visitor *visitor)
{
	struct fallow_object *holder;
	struct restored_pass pass = { heap, visitor, &holder, NULL };

	restored_for_each(restored, heap) {
		if (kind == FALLOW_COLLECT_YOUNG && !restored->has_young &&
		    !heap->kind.tracks_writes)
			continue;
		for (size_t i = 0; i < restored_chunks(restored); i++) {
			if (restored_chunk_is_flagged(heap, restored, i, kind))
				restored_visit_chunk(&pass, restored, i);
		}
	}
}

void restored_forget_young(struct fallow_heap *heap)
{
	const struct remembered *set = &heap->roots.remembered;

	/* Tracing has given every other old object its barrier flag again. */
	for (size_t i = 0; heap->spaces.restored && i < set->objects.count; i++) {
		struct fallow_object *object = remembered_object_at(set, i);
		const struct gc_block *block = gc_block_find(&heap->blocks, (uintptr_t)object);

		if (block && block->space == FALLOW_SPACE_SNAPSHOT)
			object_set_flags(object, object_header(object) | HEADER_BARRIER);
	}
	restored_for_each(restored, heap) {
		for (size_t i = 0; restored->has_young && i < restored_chunks(restored); i++)
			relaxed_store(&restored->flags[i],
				      relaxed_load(&restored->flags[i]) & CHUNK_WRITTEN);
		restored->has_young = false;
	}
}

void restored_visit_loaded(struct fallow_heap *heap, struct fallow_visitor *visitor,
			   struct fallow_object **holder)
{
	struct restored_pass pass = { heap, visitor, holder, NULL };

	restored_for_each(restored, heap) {
		for (size_t i = 0; i < restored_chunks(restored); i++) {
			if (restored->loaded[i])
				restored_visit_chunk(&pass, restored, i);
		}
	}
}

bool restored_is_flagged(const struct fallow_object *holder, const fallow_value *slot,
			 enum fallow_collection kind)
{
	const struct gc_block *block = gc_block_of(holder);
	const char *at = span_contains(block->restored->span, slot) ? (const char *)slot :
								      (const char *)holder;

	return restored_chunk_is_flagged(
		heap_of_block(block), block->restored,
		(size_t)(at - block->restored->span.start) / RESTORED_CHUNK, kind);
}

bool restored_iterate(const struct fallow_heap *heap, bool (*visit)(void *object, void *data),
		      void *data)
{
	restored_for_each(restored, heap) {
		for (size_t i = 0; i < restored_chunks(restored); i++) {
			const struct span chunk = restored_chunk(restored, i);
			char *at = chunk.start + restored->overlaps[i].bytes;

			for (struct fallow_object *object; (object = restored_next(chunk, &at));) {
				if (!visit(object, data))
					return false;
			}
		}
	}
	return true;
}

struct fallow_object *restored_find(const struct restored *restored, const char *address)
{
	const size_t index = (size_t)(address - restored->span.start) / RESTORED_CHUNK;
	const struct restored_overlap overlap = restored->overlaps[index];
	const struct span chunk = restored_chunk(restored, index);
	struct fallow_object *object = (void *)(chunk.start - overlap.words_before * WORD);

	for (char *at = chunk.start + overlap.bytes; object && at <= address;)
		object = restored_next(chunk, &at);
	return (const char *)object <= address ? object : NULL;
}

void restored_load(const struct fallow_object *object)
{
	geometry_touch((struct span){ (char *)object, object_size(object, object_header(object)) });
}

size_t restored_loaded_bytes(const struct restored *restored)
{
	size_t bytes = 0;

	for (size_t i = 0; i < restored_chunks(restored); i++)
		bytes += relaxed_load(&restored->loaded[i]) ? RESTORED_CHUNK : 0;
	return bytes;
}

struct fallow_space_stats restored_stats(const struct fallow_heap *heap)
{
	struct fallow_space_stats stats = { .size = sizeof(stats), .limit_bytes = SIZE_MAX };

	restored_for_each(restored, heap) {
		stats.committed_bytes += restored_loaded_bytes(restored);
		stats.used_bytes += restored->span.size;
	}
	stats.allocated_bytes = stats.used_bytes;
	return stats;
}
