/* SPDX-License-Identifier: MIT */
/* The verifier: what FALLOW_VERIFY runs around each collection, and fallow_verify() on request. */
#include "heap/verify.h"

#include <errno.h>
#include <stdio.h>

#include "base/error.h"
#include "heap/mutators/stop.h"
#include "heap/roots/holders.h"
#include "heap/roots/records.h"
#include "heap/roots/roots.h"
#include "heap/shapes.h"
#include "heap/spaces/block.h"
#include "heap/spaces/pointers.h"
#include "heap/spaces/restored.h"
#include "heap/spaces/walk.h"

struct verifier {
	struct fallow_visitor visitor;
	struct table remembered; /* objects and slots */
	bool knows_remembered;
	struct fallow_object *holder; /* NULL among the roots */
	const uintptr_t *word;	      /* whose plain address is being followed */
	struct fallow_error fault;
};

static void verify_fail(struct verifier *verifier, const fallow_value *slot,
			const struct fallow_object *target, const char *fault)
{
	const struct fallow_object *holder = verifier->holder;
	const uintptr_t offset = (uintptr_t)slot - (uintptr_t)holder;
	char place[64] = "a reference outside any slot";

	if (verifier->fault.code)
		return;
	if (holder && offset < object_size(holder, object_header(holder)))
		(void)snprintf(place, sizeof(place), "the slot at offset %zu", offset);
	else if (slot)
		(void)snprintf(place, sizeof(place), "the slot at %p", (const void *)slot);
	if (holder)
		error_set(&verifier->fault, -EINVAL, "%s of the %.60s at %p refers to %p, %s",
			  place, object_class(holder)->name, (const void *)holder,
			  (const void *)target, fault);
	else
		error_set(&verifier->fault, -EINVAL, "among the roots, %s refers to %p, %s", place,
			  (const void *)target, fault);
}

static bool verify_is_remembered(const struct verifier *verifier, const fallow_value *slot)
{
	return !verifier->knows_remembered ||
	       table_find(&verifier->remembered, (uintptr_t)verifier->holder) ||
	       table_find(&verifier->remembered, (uintptr_t)slot);
}

/* What is wrong with a local object's or root's reference to a shared object, if anything. */
static const char *verify_shared_edge(const struct verifier *verifier, struct gc_block *block,
				      struct fallow_object *target, const fallow_value *slot)
{
	struct fallow_object *holder = verifier->holder;

	/* While the shared heap is running, its blocks cannot be walked. */
	if (heap_of_block(block)->mutators.is_busy) {
		walk_index(block);
		if (!block_drop_dead(block) || walk_find(block, (char *)target) != target)
			return "which is not a shared object, or has died or moved";
	}
	if (!holder || block->space == FALLOW_SPACE_READ_ONLY || block_holds_young(holder) ||
	    verify_is_remembered(verifier, slot))
		return NULL;
	if (!relaxed_load(&gc_block_of(holder)->refers_to_shared) ||
	    (block_holds_young(target) &&
	     !holders_has(verifier->visitor.heap,
			  (struct remembered_slot){ holder, (fallow_value *)slot })))
		return "which is shared: a write barrier was missed";
	return NULL;
}

/* Whether the target is an object is checked where such a slot is visited as a root. */
static const char *verify_restored_edge(const struct verifier *verifier,
					const struct fallow_object *target,
					const fallow_value *slot)
{
	const struct fallow_object *holder = verifier->holder;

	if (!restored_is_flagged(holder, slot, FALLOW_COLLECT_OLD))
		return "which is not restored: a write barrier was missed";
	if (block_holds_young(target) && fallow_heap_of(target) == verifier->visitor.heap &&
	    !restored_is_flagged(holder, slot, FALLOW_COLLECT_YOUNG) &&
	    !verify_is_remembered(verifier, slot))
		return "which is young: a write barrier was missed";
	return NULL;
}

static const char *verify_stray(struct fallow_heap *heap, const struct fallow_object *target)
{
	heap_for_each_referrer(local, heap) {
		if (gc_block_find(&local->blocks, (uintptr_t)target))
			return "which is in a local heap, where the shared heap must not point";
	}
	return "which is not in its heap";
}

static const char *verify_fault(struct verifier *verifier, struct fallow_object *target,
				const fallow_value *slot)
{
	const struct fallow_object *holder = verifier->holder;
	struct fallow_heap *heap = verifier->visitor.heap;
	struct gc_block *block = block_find_visible(heap, (uintptr_t)target);

	if (!block)
		return verify_stray(heap, target);
	if (holder && gc_block_of(holder)->space == FALLOW_SPACE_READ_ONLY &&
	    !gc_block_is_immortal(block))
		return "which is not immortal as a read-only object needs";
	if (block->space == FALLOW_SPACE_SNAPSHOT)
		return NULL;
	if (holder && gc_block_of(holder)->space == FALLOW_SPACE_SNAPSHOT)
		return verify_restored_edge(verifier, target, slot);
	if (heap_of_block(block) != heap)
		return verify_shared_edge(verifier, block, target, slot);
	walk_index(block);
	if (!block_drop_dead(block) || walk_find(block, (char *)target) != target) {
		shapes_check_before(block, target);
		return "which is not an object, or has died or moved";
	}
	if (holder && block_holds_young(target) && !block_holds_young(holder) &&
	    !verify_is_remembered(verifier, slot))
		return "which is young: a write barrier was missed";
	return NULL;
}

static struct fallow_object *verify_edge(struct fallow_visitor *visitor,
					 struct fallow_object *target, const fallow_value *slot)
{
	struct verifier *verifier = container_of(visitor, struct verifier, visitor);
	const char *fault = verify_fault(verifier, target, slot ?: verifier->word);

	if (fault)
		verify_fail(verifier, slot ?: verifier->word, target, fault);
	return target;
}

/* A dead slice may point into what an array has given up, and the verifier cannot tell which are dead. */
static bool verify_may_be_cut_off(const struct fallow_heap *heap, uintptr_t address)
{
	struct gc_block *block = block_find_visible(heap, address);

	return block && relaxed_load(&heap_of_block(block)->spaces.has_shrunk_any) &&
	       heap_of_block(block)->mutators.is_busy && !pointers_find_exactly(block, address);
}

static void verify_pointer(struct fallow_visitor *visitor, uintptr_t *word, enum pointer_kind kind)
{
	struct verifier *verifier = container_of(visitor, struct verifier, visitor);

	if (kind == POINTER_INTERIOR && verify_may_be_cut_off(visitor->heap, *word))
		return;
	verifier->word = word;
	pointers_visit(visitor, word, kind);
	verifier->word = NULL;
}

static struct verifier verify_begin(struct fallow_heap *heap)
{
	heap->spaces.epoch++;
	if (heap->options.shared_heap && heap->options.shared_heap->mutators.is_busy)
		heap->options.shared_heap->spaces.epoch++;
	return (struct verifier){ .visitor = { .heap = heap,
					       .tagging = heap->tagging,
					       .strong = verify_edge,
					       .pointer = verify_pointer } };
}

static bool verify_learn(struct table *table, const struct remembered *set)
{
	bool knows = !set->is_incomplete;

	for (size_t i = 0; knows && i < set->objects.count; i++)
		knows = table_add(table, (uintptr_t)remembered_object_at(set, i));
	for (size_t i = 0; knows && i < remembered_slot_count(set); i++)
		knows = table_add(table, (uintptr_t)remembered_slot_at(set, i)->slot);
	return knows;
}

static void verify_block(struct verifier *verifier, struct gc_block *block)
{
	walk_for_each(object, walk_all(block)) {
		const uintptr_t header = object_header(object);

		verifier->holder = object;
		REQUIRE((char *)object + object_size(object, header) <= span_end(block->span));
		REQUIRE((header & HEADER_BARRIER) || !header_class(header)->has_slots ||
			block_holds_young(object) || block->space == FALLOW_SPACE_READ_ONLY ||
			verify_is_remembered(verifier, NULL));
		visit_object(&verifier->visitor, object);
	}
}

/* It has no bitmap to count. Its live bytes are those of its objects, and some padding between them. */
static void verify_read_only_account(struct gc_block *block)
{
	size_t sum = 0;

	walk_for_each(object, walk_all(block))
		sum += object_size(object, object_header(object));
	REQUIRE(sum <= block->live && block->live <= (size_t)(block->swept - block->span.start));
}

static void verify_accounts(struct fallow_heap *heap)
{
	size_t committed[HEAP_SPACE_COUNT] = { 0 }, used[HEAP_SPACE_COUNT] = { 0 };

	gc_for_each_block(block, &heap->blocks) {
		REQUIRE((block->space == FALLOW_SPACE_YOUNG) ==
			(*gc_generation_of(block->span.start) == GC_YOUNG));
		if (gc_block_is_immortal(block))
			REQUIRE(heap->spaces.has_unmarked_read_only ||
				gc_bitmap_test(GC_MARKED, block->span.start));
		else
			REQUIRE(block->is_huge || block->live == gc_bitmap_count(block).allocated);
		if (block->space == FALLOW_SPACE_READ_ONLY && !block->is_huge)
			verify_read_only_account(block);
		committed[block_account(block)] += block->span.size;
		used[block_account(block)] += block->live;
	}
	for (enum fallow_space space = 0; space < HEAP_SPACE_COUNT; space++) {
		REQUIRE(committed[space] == heap->spaces.of[space].committed);
		REQUIRE(space == FALLOW_SPACE_YOUNG || used[space] == heap->spaces.of[space].used);
	}
	gc_blocks_check(&heap->blocks, heap->collectors.phase == FALLOW_PHASE_IDLE ?
					       0 :
					       cohort_other(&heap->spaces));
	gc_pacer_check(&heap->pacer);
	gc_written_check(&heap->roots.written);
	gc_finalization_check(&heap->records.due);
	if (heap->kind.has_many_threads)
		gc_world_check(&heap->mutators.world->gc);
}

static void verify_one(struct fallow_heap *heap)
{
	struct verifier verifier = verify_begin(heap);

	verifier.knows_remembered = heap_has_barriers(heap) &&
				    verify_learn(&verifier.remembered, &heap->roots.remembered);
	verify_accounts(heap);
	roots_visit_own(heap, FALLOW_COLLECT_FULL, &verifier.visitor);
	ref_globals_visit(&heap->roots.weak_globals, REF_EXTENT_ALL, visit_reference,
			  &verifier.visitor);
	records_visit_waiting(heap, &verifier.visitor);
	gc_for_each_block(block, &heap->blocks)
		verify_block(&verifier, block);
	restored_visit_loaded(heap, &verifier.visitor, &verifier.holder);
	table_free(&verifier.remembered);
	if (verifier.fault.code)
		message_abort("%s", verifier.fault.message);
}

void verify_heap(struct fallow_heap *heap)
{
	heap_assert_stopped(heap);
	heap_for_each_referrer(referrer, heap)
		shapes_check(referrer);
	heap_for_each_referrer(referrer, heap)
		verify_one(referrer);
}

int verify_read_only(struct fallow_heap *heap, struct fallow_error *error)
{
	struct verifier verifier = verify_begin(heap);

	gc_for_each_block(block, &heap->blocks) {
		if (block->space == FALLOW_SPACE_READ_ONLY && !block->is_sealed)
			verify_block(&verifier, block);
	}
	if (verifier.fault.code && error)
		*error = verifier.fault;
	return -verifier.fault.code;
}

void fallow_verify(struct fallow_thread *thread)
{
	stop_begin(thread_of(thread));
	verify_heap(thread_of(thread)->heap);
	stop_end(thread_of(thread));
}
