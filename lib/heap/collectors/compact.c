/* SPDX-License-Identifier: MIT */
/*
 * Compaction. The objects of the chosen blocks are copied, in order, to fresh blocks. One pass over
 * every live object then updates the references, and the emptied blocks are freed. At the heap's limit a
 * full collection does this in rounds, each of which frees the room for the next.
 */
#include "heap/collectors/compact.h"

#include "base/settings.h"
#include "gc/markers.h"
#include "heap/events.h"
#include "heap/objects/class.h"
#include "heap/objects/move.h"
#include "heap/objects/padding.h"
#include "heap/roots/holders.h"
#include "heap/roots/records.h"
#include "heap/roots/roots.h"
#include "heap/spaces/block.h"
#include "heap/spaces/limits.h"
#include "heap/spaces/pointers.h"
#include "heap/spaces/walk.h"

/* Each kind of collection empties the blocks of so many grades. */
#define GRADES_OLD 8
#define GRADES_FULL 15

#define ROUNDS_FULL 10
#define WORTHWHILE_MIN (2 * MIB)

struct compaction {
	struct fallow_heap *heap;
	struct fallow_visitor visitor; /* that updates references */
	struct compaction_gain gain;
	struct gc_job job;
	struct gc_block *_Atomic next_to_update;
};

static bool compact_may_move(const struct gc_block *block)
{
	return block->space == FALLOW_SPACE_OLD && !block->is_huge &&
	       block->pinned_at != heap_of_block(block)->spaces.epoch;
}

/* Adds @block to the @gain if it is of the first so many @grades. */
static void compact_count(struct compaction_gain *gain, struct gc_block *block, size_t grades)
{
	const size_t grade = block->live / (GC_BLOCK_SIZE / COMPACT_GRADES);

	if (!compact_may_move(block) || grade >= grades)
		return;
	block->next_to_move = gain->grades[grade];
	gain->grades[grade] = block;
	gain->size += GC_BLOCK_SIZE;
	gain->live += block->live;
	gain->stranded += size_excess(GC_BLOCK_SIZE - block->live, block->usable);
}

void compact_count_swept(struct compaction_gain *gain, struct gc_block *block)
{
	compact_count(gain, block, settings.stress ? GRADES_FULL : GRADES_OLD);
}

static size_t compact_freed(const struct compaction_gain *gain)
{
	return size_excess(gain->size, align_up(gain->live, GC_BLOCK_SIZE));
}

static const struct compaction_gain *compact_grade(struct compaction *compaction, size_t grades)
{
	gc_for_each_block(block, &compaction->heap->blocks)
		compact_count(&compaction->gain, block, grades);
	return &compaction->gain;
}

/* Holes are reused as they are, so an old collection moves objects only if many would not be. */
bool compact_is_worthwhile(const struct fallow_heap *heap, const struct compaction_gain *gain)
{
	const size_t freed = compact_freed(gain);
	const size_t needed = heap->pacer.live + heap->pacer.headroom + heap->pacer.budget;
	const size_t room =
		size_excess(size_min(needed, limits_soft(heap)), spaces_occupied(&heap->spaces));

	if (freed < WORTHWHILE_MIN)
		return false;
	return size_max(gain->stranded, size_min(heap->collectors.stranded, freed)) > room / 3 ||
	       (heap->blocks.committed / 3 * 2 > needed && freed > heap->blocks.committed / 3);
}

/* Room for an object of @size with this @header. All of it has its bits already, and any padding is zeros. */
static ALWAYS_INLINE char *compact_take_room(struct fallow_heap *heap,
					     struct gc_block **destination, enum urgency urgency,
					     uintptr_t header, size_t size)
{
	struct gc_block *block = *destination;
	struct span room = { .size = size + padding_size(header) };

	if (!block || room.size > GC_BLOCK_SIZE - block->live) {
		block = block_acquire(heap, FALLOW_SPACE_OLD, 0, urgency);
		if (!block)
			return NULL;
		*destination = block;
	}
	room.start = block->span.start + block->live;
	if (unlikely(header & HEADER_PADDED)) {
		room.size -= padding_spare(room.start);
		memset(room.start, 0, room.size);
	}
	block->live += room.size;
	heap->spaces.of[FALLOW_SPACE_OLD].used += room.size;
	gc_bitmap_set_object(GC_ALLOCATED, gc_bitmap_of(GC_ALLOCATED, room.start), room, false);
	return unlikely(header & HEADER_PADDED) ? padding_skip(room.start) : room.start;
}

bool compact_evacuate(struct gc_block *block, struct gc_block **destination, enum urgency urgency)
{
	struct fallow_heap *heap = heap_of_block(block);

	if (class_any_has_interior()) {
		block->indexed_at = 0;
		walk_index(block);
	}
	*gc_role_of(block->span.start) = GC_ROLE_SPLIT;
	walk_for_each(object, walk_bitmap(block, GC_ALLOCATED)) {
		const uintptr_t header = object->header;
		const size_t size = object_size(object, header), needed = move_size(header, size);
		char *room = compact_take_room(heap, destination, urgency, header, needed);

		if (!room) {
			gc_bitmap_clear(GC_ALLOCATED,
					span_between(block->span.start, (char *)object));
			return false;
		}
		move_object(object, header, size, room);

		if (relaxed_load(&block->refers_to_shared))
			block_flag_holder((struct fallow_object *)room);
		events_tell(heap, moved, object, room, needed);
		heap->collectors.moved_bytes += size;
	}
	gc_bitmap_clear(GC_ALLOCATED, block->span);
	return true;
}

static struct fallow_object *compact_visit(UNUSED struct fallow_visitor *visitor,
					   struct fallow_object *object,
					   UNUSED const fallow_value *slot)
{
	return compact_forward(object);
}

void compact_visit_pointer(struct fallow_visitor *visitor, uintptr_t *word, enum pointer_kind kind)
{
	const struct gc_block *block = gc_block_find(&visitor->heap->blocks, *word);

	if (block && kind == POINTER_INTERIOR && *gc_role_of(block->span.start) == GC_ROLE_SPLIT)
		visit_pointer_to(visitor, word, *word, walk_find_start(block, (char *)*word));
	else if (block)
		visit_pointer_to(visitor, word, *word, pointers_find_roughly(block, *word));
}

static ALWAYS_INLINE void compact_update_slot(const struct tagging *tagging, fallow_value *slot)
{
	struct fallow_object *target = value_object(tagging, *slot);

	if (target && compact_forward(target) != target)
		*slot = value_moved(*slot, target, compact_forward(target));
}

static void compact_update_block(struct fallow_visitor *visitor, struct gc_block *block)
{
	const struct tagging tagging = visitor->tagging;

	walk_for_each(object, walk_bitmap(block, GC_ALLOCATED)) {
		const struct class *class = object_class(object);

		if (class->is_plain) {
			for_each_slot(slot, (fallow_value *)object, class->fixed.strong)
				compact_update_slot(&tagging, slot);
		} else {
			visit_object(visitor, object);
		}
	}
}

static void compact_update_blocks(struct gc_job *job, UNUSED size_t index)
{
	struct compaction *compaction = container_of(job, struct compaction, job);
	struct gc_block *block = relaxed_load(&compaction->next_to_update);

	while (block) {
		if (!atomic_compare_exchange_weak(
			    &compaction->next_to_update, &block,
			    gc_block_after(&compaction->heap->blocks, &block->link)))
			continue;
		if (!gc_block_is_immortal(block))
			compact_update_block(&compaction->visitor, block);
		block = relaxed_load(&compaction->next_to_update);
	}
}

static struct fallow_visitor compact_visitor(struct fallow_heap *heap)
{
	return (struct fallow_visitor){ .heap = heap,
					.tagging = heap->tagging,
					.strong = compact_visit,
					.pointer = compact_visit_pointer };
}

void compact_update_roots(struct fallow_heap *heap)
{
	struct fallow_visitor own = compact_visitor(heap), *visitor = &own;

	roots_visit(heap, FALLOW_COLLECT_FULL, visitor);
	holders_visit_all(heap, visitor, NULL);
	heap_for_each_referrer(referrer, heap)
		ref_globals_visit(&referrer->roots.weak_globals, REF_EXTENT_ALL, visit_reference,
				  visitor);
	records_visit_waiting(heap, visitor);
}

static void compact_update(struct compaction *compaction)
{
	struct fallow_heap *heap = compaction->heap;
	const size_t helpers = heap->collectors.threads - 1;
	bool is_helped;

	compact_update_roots(heap);
	relaxed_store(&compaction->next_to_update,
		      gc_block_after(&heap->blocks, &heap->blocks.all));
	is_helped = helpers && gc_markers_open(&compaction->job, helpers);
	compact_update_blocks(&compaction->job, 0);
	if (is_helped)
		gc_markers_close(&compaction->job);
}

/* A last block that is nearly empty is all resident, and a fresh one would not be. */
static bool compact_would_shrink_last_block(const struct fallow_heap *heap)
{
	const struct heap_space *old = &heap->spaces.of[FALLOW_SPACE_OLD];

	return block_heaps_are_many() && old->committed == GC_BLOCK_SIZE &&
	       old->used < GC_BLOCK_SIZE / 8;
}

static bool compact_is_wanted(struct compaction *compaction, bool is_full)
{
	if (is_full && (settings.stress || compact_would_shrink_last_block(compaction->heap))) {
		compact_grade(compaction, COMPACT_GRADES + 1);
		return true;
	}
	return is_full ? compact_freed(compact_grade(compaction, GRADES_FULL)) :
			 compact_is_worthwhile(compaction->heap,
					       compact_grade(compaction, GRADES_OLD));
}

bool compact_round(struct gc_cycle *cycle, UNUSED size_t budget)
{
	struct fallow_heap *heap = heap_of_cycle(cycle);
	const bool is_full = cycle->kind == FALLOW_COLLECT_FULL;
	const size_t committed = heap->blocks.committed;
	struct compaction compaction = {
		.heap = heap,
		.visitor = compact_visitor(heap),
		.job = { .run = compact_update_blocks, .volunteers = cycle->tracer->volunteers },
	};
	const enum urgency urgency = is_full ? URGENCY_PAST_HARD_LIMIT : URGENCY_PAST_SOFT_LIMIT;
	struct gc_block *destination = NULL;
	bool has_room = true;

	gc_assert_phase(cycle, GC_PHASE_COMPACTING);
	if (!compact_is_wanted(&compaction, is_full))
		return true;
	for (size_t grade = 0; grade <= COMPACT_GRADES && has_room; grade++) {
		for (struct gc_block *block = compaction.gain.grades[grade]; block && has_room;
		     block = block->next_to_move)
			has_room = compact_evacuate(block, &destination, urgency);
	}
	compact_update(&compaction);
	space_forget_holes(&heap->spaces.of[FALLOW_SPACE_OLD]);
	gc_for_each_block(block, &heap->blocks) {
		if (block->space == FALLOW_SPACE_OLD)
			block_sweep(block);
	}
	return !is_full || has_room || heap->blocks.committed >= committed ||
	       ++heap->collectors.compactions >= ROUNDS_FULL;
}
