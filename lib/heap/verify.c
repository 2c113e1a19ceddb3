/* SPDX-License-Identifier: MIT */
/* The verifier. */
#include "heap/verify.h"

#include <errno.h>
#include <stdio.h>

#include "base/error.h"
#include "base/message.h"
#include "heap/barrier.h"
#include "heap/record.h"
#include "heap/restored.h"
#include "heap/roots.h"
#include "heap/stop.h"
#include "heap/walk.h"

struct verifier {
	struct fallow_visitor visitor;
	struct fallow_heap *heap;
	struct table remembered; /* objects and slots */
	bool knows_remembered;
	struct fallow_object *holder; /* NULL among the roots */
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
static const char *verify_shared_edge(const struct verifier *verifier, struct tract *tract,
				      struct fallow_object *target, const fallow_value *slot)
{
	const struct fallow_object *holder = verifier->holder;

	/* While the shared heap is running, its tracts cannot be walked. */
	if (tract->heap->is_busy) {
		walk_index(tract);
		if (walk_find(tract, (char *)target) != target)
			return "which is not a shared object, or has died or moved";
	}
	if (holder && tract->rules != FALLOW_SPACE_READ_ONLY && !barrier_is_young(holder) &&
	    !relaxed_load(&tract_of(holder)->refers_to_shared) &&
	    !verify_is_remembered(verifier, slot))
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
	if (barrier_is_young(target) && !restored_is_flagged(holder, slot, FALLOW_COLLECT_YOUNG) &&
	    !verify_is_remembered(verifier, slot))
		return "which is young: a write barrier was missed";
	return NULL;
}

static const char *verify_stray(struct fallow_heap *heap, const struct fallow_object *target)
{
	heap_for_each_user(local, heap) {
		if (atlas_find(local, (uintptr_t)target))
			return "which is in a local heap, where the shared heap must not point";
	}
	return "which is not in its heap";
}

static const char *verify_fault(struct verifier *verifier, struct fallow_object *target,
				const fallow_value *slot)
{
	const struct fallow_object *holder = verifier->holder;
	struct fallow_heap *heap = verifier->heap;
	struct tract *tract = atlas_find(heap, (uintptr_t)target);

	if (!tract && heap->options.shared_heap)
		tract = atlas_find(heap->options.shared_heap, (uintptr_t)target);
	if (!tract)
		return verify_stray(heap, target);
	if (holder && tract_of(holder)->rules == FALLOW_SPACE_READ_ONLY &&
	    !tract_is_immortal(tract))
		return "which is not immortal as a read-only object needs";
	if (tract->rules == FALLOW_SPACE_SNAPSHOT)
		return NULL;
	if (holder && tract_of(holder)->rules == FALLOW_SPACE_SNAPSHOT)
		return verify_restored_edge(verifier, target, slot);
	if (tract->heap != heap)
		return verify_shared_edge(verifier, tract, target, slot);
	walk_index(tract);
	if (walk_find(tract, (char *)target) != target)
		return "which is not an object, or has died or moved";
	if (holder && barrier_is_young(target) && !barrier_is_young(holder) &&
	    !verify_is_remembered(verifier, slot))
		return "which is young: a write barrier was missed";
	return NULL;
}

static struct fallow_object *verify_edge(struct fallow_visitor *visitor,
					 struct fallow_object *target, const fallow_value *slot)
{
	struct verifier *verifier = container_of(visitor, struct verifier, visitor);
	const char *fault = verify_fault(verifier, target, slot);

	if (fault)
		verify_fail(verifier, slot, target, fault);
	return target;
}

static struct verifier verify_begin(struct fallow_heap *heap)
{
	heap->epoch++;
	if (heap->options.shared_heap && heap->options.shared_heap->is_busy)
		heap->options.shared_heap->epoch++;
	return (struct verifier){
		.visitor = { .heap = heap, .tagging = heap->tagging, .strong = verify_edge },
		.heap = heap
	};
}

static bool verify_learn(struct table *table, const struct vector *words)
{
	for (size_t i = 0; i < words->count; i++) {
		if (!table_add(table, words->words[i]))
			return false;
	}
	return true;
}

static void verify_tract(struct verifier *verifier, const struct tract *tract)
{
	struct walk walk = walk_all(tract);

	walk_for_each(object, walk) {
		const uintptr_t header = object_header(object);

		verifier->holder = object;
		REQUIRE((char *)object + object_size(object, header) <= span_end(tract->span));
		REQUIRE((header & HEADER_WATCHED) || !header_class(header)->has_slots ||
			barrier_is_young(object) || tract->rules == FALLOW_SPACE_READ_ONLY ||
			verify_is_remembered(verifier, NULL));
		visit_object(&verifier->visitor, object);
	}
}

static void verify_accounts(struct fallow_heap *heap)
{
	size_t committed[HEAP_SPACE_COUNT] = { 0 }, used[HEAP_SPACE_COUNT] = { 0 }, total = 0;

	heap_for_each_tract(tract, heap) {
		REQUIRE(tract->heap == heap && list_link_is_sound(&tract->link));
		REQUIRE(tract->is_huge || tract->live == marks_count(tract).marked);
		committed[tract_space(tract)] += tract->span.size;
		used[tract_space(tract)] += tract->live;
		total += tract->span.size;
	}
	for (enum fallow_space space = 0; space < HEAP_SPACE_COUNT; space++) {
		REQUIRE(committed[space] == heap->spaces[space].committed);
		REQUIRE(space == FALLOW_SPACE_YOUNG || used[space] == heap->spaces[space].used);
	}
	REQUIRE(total == heap->committed);
}

static void verify_one(struct fallow_heap *heap)
{
	struct verifier verifier = verify_begin(heap);

	verifier.knows_remembered = heap->watch && !heap->has_forgotten &&
				    verify_learn(&verifier.remembered, &heap->remembered) &&
				    verify_learn(&verifier.remembered, &heap->remembered_slots);
	verify_accounts(heap);
	roots_visit_own(heap, FALLOW_COLLECT_FULL, &verifier.visitor);
	ref_globals_visit(&heap->weak_globals, REF_EXTENT_ALL, visit_reference, &verifier.visitor);
	records_visit_waiting(heap, &verifier.visitor);
	heap_for_each_tract(tract, heap)
		verify_tract(&verifier, tract);
	restored_visit_loaded(heap, &verifier.visitor, &verifier.holder);
	table_free(&verifier.remembered);
	if (verifier.fault.code)
		message_abort("%s", verifier.fault.message);
}

void verify_heap(struct fallow_heap *heap)
{
	heap_for_each_user(user, heap)
		verify_one(user);
}

int verify_read_only(struct fallow_heap *heap, struct fallow_error *error)
{
	struct verifier verifier = verify_begin(heap);

	heap_for_each_tract(tract, heap) {
		if (tract->rules == FALLOW_SPACE_READ_ONLY && !tract->is_sealed)
			verify_tract(&verifier, tract);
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
