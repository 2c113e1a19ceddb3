/* SPDX-License-Identifier: MIT */
/* Keeps objects and their shadows in step. Shadows are never freed, so none is mistaken. */
#include "selftests/shared/support/graph.h"

#include <stdlib.h>

struct graph graph;

void graph_open(bool barrier_free)
{
	struct fallow_class_options options = { .name = "thing",
						.fixed_size = sizeof(struct thing),
						.element_size = sizeof(fallow_value),
						.element.strong = 1 };

	graph.strong = world_class(options);
	options.name = "mixed";
	options.fixed.weak = FALLOW_SLOT(struct thing, weak);
	graph.mixed = world_class(options);
	graph.barrier_free = barrier_free;
}

static struct thing *graph_adopt(struct fallow_thread *thread, struct thing *thing, size_t length)
{
	struct shadow *shadow = calloc(1, sizeof(*shadow) + length * sizeof(struct shadow *));

	if (!shadow || !thing)
		FAIL("no memory: %s", fallow_last_error(thread)->message);
	if (!pattern_is_zero(&thing->shadow, (length + 2) * sizeof(fallow_value)))
		FAIL("the new object at %p is not zeroed", (void *)thing);
	pthread_mutex_init(&shadow->lock, NULL);
	shadow->length = length;
	shadow->is_shared = fallow_heap_of(thing) == team.heap;
	shadow->hash = length % 4 == 3 ? fallow_object_hash(thing) : 0;
	thing->shadow = shadow;
	return thing;
}

struct thing *graph_new(struct fallow_thread *thread, const struct fallow_class *type,
			size_t length, enum fallow_space space)
{
	return graph_adopt(thread,
			   space == FALLOW_SPACE_YOUNG ?
				   fallow_allocate_array(thread, type, length) :
				   fallow_allocate_in(thread, type, length, space, 0),
			   length);
}

struct thing *graph_new_code(struct fallow_thread *thread, size_t length)
{
	static const char bytes[16];
	struct fallow_error error;
	struct fallow_code_space *space = fallow_heap_code_space(thread, NULL, &error);
	struct fallow_code *code =
		space ? fallow_code_install(space, bytes, sizeof(bytes), "thing", &error) : NULL;

	if (!code)
		FAIL("%s", error.message);
	return graph_adopt(thread, fallow_allocate_code(thread, graph.strong, length, code, 0),
			   length);
}

struct thing *graph_new_restored(struct fallow_thread *thread, size_t length)
{
	const struct fallow_snapshot_options options = {
		.size = sizeof(options), .classes = &graph.mixed, .class_count = 1, .eager = true
	};
	const struct fallow_snapshot_root root = {
		"thing",
		fallow_ref_add(thread, FALLOW_REF_GLOBAL,
			       (fallow_value)fallow_allocate_array(thread, graph.mixed, length))
	};
	const struct fallow_snapshot *snapshot = NULL;
	struct fallow_error error;
	fallow_value thing;

	if (!fallow_snapshot_save(thread, "thing.snapshot", &root, 1, NULL, &error))
		snapshot = fallow_snapshot_open(thread, "thing.snapshot", &options, &error);
	if (!snapshot)
		FAIL("%s", error.message);
	fallow_ref_delete(thread, root.ref);
	ASSERT_EQ(0, fallow_snapshot_find(snapshot, "thing", &thing));
	return graph_adopt(thread, (struct thing *)thing, length);
}

static void graph_finalize(struct fallow_thread *thread HARNESS_UNUSED, void *object, void *data)
{
	const struct thing *thing = object;
	struct shadow *shadow = data;

	if (thing->shadow != shadow || atomic_exchange(&shadow->is_finalized, true))
		FAIL("%p is not the object that was to be finalized, or has been already", object);
	atomic_fetch_add(&graph.finalized, 1);
}

void graph_add_finalizer(struct fallow_thread *thread, struct thing *thing)
{
	ASSERT_EQ(0, fallow_finalizer_add(thread, thing, graph_finalize, thing->shadow));
}

struct thing *graph_expect(fallow_value value, struct shadow *shadow)
{
	struct thing *thing = (struct thing *)value;

	if (!thing && !shadow)
		return NULL;
	if (!thing || !shadow)
		FAIL("found %p where the shadow is %p", (void *)thing, (void *)shadow);
	if (thing->shadow != shadow || thing->array.length != shadow->length ||
	    (shadow->hash && shadow->hash != fallow_object_hash(thing)))
		FAIL("%p is not the %s object that was stored", (void *)thing,
		     shadow->is_shared ? "shared" : "local");
	if (atomic_load_explicit(&shadow->is_dead, memory_order_relaxed))
		FAIL("%p is reachable, but a weak slot lost it", (void *)thing);
	if (atomic_load_explicit(&shadow->is_finalized, memory_order_relaxed))
		FAIL("%p is reachable, but has been finalized", (void *)thing);
	return thing;
}

struct thing *graph_load(struct thing *holder, size_t index)
{
	struct thing *target;

	pthread_mutex_lock(&holder->shadow->lock);
	target = graph_expect(holder->slots[index], holder->shadow->edges[index]);
	pthread_mutex_unlock(&holder->shadow->lock);
	return target;
}

struct thing *graph_load_weak(struct fallow_thread *thread, struct thing *holder)
{
	struct shadow *shadow = holder->shadow;
	struct thing *target;
	fallow_value value;

	pthread_mutex_lock(&shadow->lock);
	value = fallow_load_weak(thread, &holder->weak);
	if (!value && shadow->weak) {
		atomic_store_explicit(&shadow->weak->is_dead, true, memory_order_relaxed);
		atomic_fetch_add_explicit(&graph.cleared, 1, memory_order_relaxed);
		shadow->weak = NULL;
	}
	target = graph_expect(value, shadow->weak);
	pthread_mutex_unlock(&shadow->lock);
	return target;
}

static void graph_write(struct fallow_thread *thread, struct thing *holder, fallow_value *slot,
			struct shadow **edge, struct thing *target)
{
	pthread_mutex_lock(&holder->shadow->lock);
	if (graph.barrier_free)
		*slot = (fallow_value)target;
	else
		fallow_store(thread, holder, slot, (fallow_value)target);
	*edge = target ? target->shadow : NULL;
	pthread_mutex_unlock(&holder->shadow->lock);
}

void graph_store(struct fallow_thread *thread, struct thing *holder, size_t index,
		 struct thing *target)
{
	graph_write(thread, holder, &holder->slots[index], &holder->shadow->edges[index], target);
}

void graph_store_weak(struct fallow_thread *thread, struct thing *holder, struct thing *target)
{
	graph_write(thread, holder, &holder->weak, &holder->shadow->weak, target);
}

struct thing *graph_swap(struct fallow_thread *thread, struct vector *mailbox, size_t index,
			 struct thing *thing)
{
	fallow_value *slot = &mailbox->slots[index], found = 0;

	if (graph.barrier_free) {
		found = __atomic_exchange_n(slot, (fallow_value)thing, __ATOMIC_SEQ_CST);
	} else if (index % 2) {
		found = fallow_exchange(thread, mailbox, slot, (fallow_value)thing);
	} else {
		while (!fallow_compare_exchange(thread, mailbox, slot, &found, (fallow_value)thing))
			;
	}
	return graph_expect(found, found ? ((struct thing *)found)->shadow : NULL);
}

struct pending {
	struct thing **things;
	size_t count;
	size_t capacity;
};

static void graph_meet(struct pending *pending, struct thing *thing, struct graph_census *census)
{
	if (!thing || thing->shadow->seen[census->walker] == census->stamp)
		return;
	thing->shadow->seen[census->walker] = census->stamp;
	census->shared += thing->shadow->is_shared;
	census->local += !thing->shadow->is_shared;
	if (pending->count == pending->capacity) {
		pending->capacity = 2 * pending->capacity + 64;
		pending->things =
			reallocarray(pending->things, pending->capacity, sizeof(struct thing *));
		if (!pending->things)
			FAIL("no memory for a walk");
	}
	pending->things[pending->count++] = thing;
}

void graph_walk(struct fallow_thread *thread, struct thing *thing, struct graph_census *census)
{
	struct pending pending = { 0 };

	graph_meet(&pending, thing, census);
	while (pending.count) {
		struct thing *holder = pending.things[--pending.count];
		struct shadow *shadow = holder->shadow;

		graph_load_weak(thread, holder);
		pthread_mutex_lock(&shadow->lock);
		for (size_t i = 0; i < shadow->length; i++)
			graph_meet(&pending, graph_expect(holder->slots[i], shadow->edges[i]),
				   census);
		pthread_mutex_unlock(&shadow->lock);
	}
	free(pending.things);
}
