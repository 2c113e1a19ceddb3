/* SPDX-License-Identifier: MIT */
/* The heap that a test works in. */
#include "selftests/heap/support/world.h"

#include <unistd.h>

_Thread_local struct world world;

struct fallow_class *world_class(struct fallow_class_options options)
{
	struct fallow_error error;
	struct fallow_class *type;

	options.size = sizeof(options);
	type = fallow_class_create(&options, &error);
	if (!type)
		FAIL("%s", error.message);
	return type;
}

void world_open(struct fallow_heap_options options)
{
	struct fallow_error error;

	options.size = sizeof(options);
	world = (struct world){ .heap = fallow_heap_create(&options, &error) };
	if (world.heap)
		world.thread = fallow_attach(world.heap, &error);
	if (!world.thread)
		FAIL("%s", error.message);
	if (fallow_add_roots(world.thread, world.roots, WORLD_ROOTS))
		FAIL("no memory for the roots");
	world.node = WORLD_CLASS(.name = "node", .fixed_size = sizeof(struct node),
				 .fixed.strong = FALLOW_SLOT(struct node, next) |
						 FALLOW_SLOT(struct node, other));
	world.vector = WORLD_CLASS(.name = "vector", .fixed_size = sizeof(struct vector),
				   .element_size = sizeof(fallow_value), .element.strong = 1);
	world.bytes =
		WORLD_CLASS(.name = "bytes", .fixed_size = sizeof(struct bytes), .element_size = 1);
}

void world_close(void)
{
	fallow_detach(world.thread);
	fallow_heap_destroy(world.heap);
	fallow_class_destroy(world.node);
	fallow_class_destroy(world.vector);
	fallow_class_destroy(world.bytes);
}

void *world_new(const struct fallow_class *type, size_t length, enum fallow_space space)
{
	void *object = fallow_allocate_in(world.thread, type, length, space, 0);

	if (!object)
		FAIL("%s", fallow_last_error(world.thread)->message);
	return object;
}

struct node *world_node(size_t number, enum fallow_space space)
{
	struct node *node = world_new(world.node, 0, space);

	node->number = number;
	return node;
}

void world_collect(enum fallow_collection kind)
{
	if (fallow_collect(world.thread, kind))
		FAIL("a collection of kind %d was refused", kind);
}

void world_collect_each(void)
{
	for (enum fallow_collection kind = 0; kind <= FALLOW_COLLECT_FULL; kind++) {
		world_collect(kind);
		fallow_verify(world.thread);
	}
}

void world_litter(size_t bytes)
{
	for (size_t done = 0; done < bytes; done += sizeof(struct node)) {
		if (!fallow_allocate(world.thread, world.node))
			FAIL("%s", fallow_last_error(world.thread)->message);
	}
}

struct fallow_heap_stats world_stats(void)
{
	struct fallow_heap_stats stats = { .size = sizeof(stats) };

	if (fallow_heap_stats_read(world.thread, &stats))
		FAIL("cannot read the heap's figures");
	return stats;
}

struct fallow_space_stats world_space(enum fallow_space space)
{
	struct fallow_space_stats stats = { .size = sizeof(stats) };

	if (fallow_space_stats_read(world.thread, space, &stats))
		FAIL("cannot read the figures of the %s space", fallow_space_name(space));
	return stats;
}

uint64_t world_collections(void)
{
	const struct fallow_heap_stats stats = world_stats();

	return stats.young_collections + stats.old_collections + stats.full_collections;
}

struct census {
	const struct fallow_class *type;
	size_t count;
};

static bool world_count_one(void *object, void *data)
{
	struct census *census = data;

	census->count += fallow_class_of(object) == census->type;
	return true;
}

size_t world_count(const struct fallow_class *type)
{
	struct census census = { type, 0 };

	fallow_iterate(world.thread, world_count_one, &census);
	return census.count;
}

void world_trace_vector(void *object, struct fallow_visitor *visitor)
{
	struct vector *vector = object;

	for (size_t i = 0; i < vector->array.length; i++)
		fallow_visit(visitor, &vector->slots[i]);
}

/* Much more seldom, and the caller would have taken back the work that it had offered. */
void world_give_way(void)
{
	static _Thread_local size_t calls;

	if (++calls % 37 == 0)
		usleep(50);
}
