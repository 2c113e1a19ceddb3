/* SPDX-License-Identifier: MIT */
/* The heap that a test works in, with a few classes and roots. Each thread has its own. */
#ifndef SELFTESTS_HEAP_WORLD_H
#define SELFTESTS_HEAP_WORLD_H

#include <errno.h>

#include "base/kernel/inject.h"
#include "selftests/harness/heap.h"

#define REGION (256 * KIB)
#define OVERSHOOT (2 * MIB)
#define WORLD_ROOTS 8

/* Divides the sizes that would take too long under ThreadSanitizer. */
#ifdef __SANITIZE_THREAD__
#define SCALE 8
#else
#define SCALE 1
#endif

struct node {
	struct fallow_object object;
	fallow_value next;
	fallow_value other;
	size_t number;
};

struct vector {
	struct fallow_array array;
	fallow_value slots[];
};

struct bytes {
	struct fallow_array array;
	char data[];
};

struct world {
	struct fallow_heap *heap;
	struct fallow_thread *thread;
	struct fallow_class *node;
	struct fallow_class *vector;
	struct fallow_class *bytes;
	fallow_value roots[WORLD_ROOTS];
};

extern _Thread_local struct world world;

/* These take the fields of a struct fallow_heap_options and of a struct fallow_class_options. */
#define WORLD_OPEN(...) world_open((struct fallow_heap_options){ __VA_ARGS__ })
#define WORLD_CLASS(...) world_class((struct fallow_class_options){ __VA_ARGS__ })

void world_open(struct fallow_heap_options options);
void world_close(void);
struct fallow_class *world_class(struct fallow_class_options options);

/* These must succeed. */
void *world_new(const struct fallow_class *type, size_t length, enum fallow_space space);
struct node *world_node(size_t number, enum fallow_space space);
void world_collect(enum fallow_collection kind);

/* Runs one collection of each kind, and verifies the heap after each. */
void world_collect_each(void);

/* Allocates young nodes that nothing refers to. */
void world_litter(size_t bytes);

struct fallow_heap_stats world_stats(void);
struct fallow_space_stats world_space(enum fallow_space space);
uint64_t world_collections(void);

/* How many instances fallow_iterate() finds. */
size_t world_count(const struct fallow_class *type);

/* A trace callback that visits every slot of a struct vector. */
void world_trace_vector(void *object, struct fallow_visitor *visitor);

/* For a trace callback that hopes for a helper: sleeps now and then, so that one gets a CPU on a busy machine. */
void world_give_way(void);

static inline void *world_root(size_t index)
{
	return (void *)world.roots[index];
}

/* Return: @object. */
static inline void *world_keep(size_t index, void *object)
{
	world.roots[index] = (fallow_value)object;
	return object;
}

/*
 * Adds up to @count nodes to the list in a root, each numbered one more than the next.
 * Return: how many there was room for.
 */
size_t list_grow(size_t root, size_t count, enum fallow_space space);

/* Unlinks all but every @step-th node. */
void list_thin(size_t root, size_t step);

/* Return: the length of a list, whose numbers must fall by @step. */
size_t list_check(size_t root, size_t step);

#endif
