/* SPDX-License-Identifier: MIT */
/* The fast paths of collector.h on libgc: inline free lists, no barrier, and roots in C locals. */
#ifndef BENCH_COLLECTOR_ON_LIBGC_H
#define BENCH_COLLECTOR_ON_LIBGC_H

#define GC_THREADS
#define GC_NO_THREAD_REDIRECTS
#include <gc/gc.h>

#include "objects.h"
#include "run.h"
#include "tools/bench/support/workload.h"

struct collector_root {
	void *object;
};

/* Linked through their headers. Each thread's lists are roots, so libgc leaves these alone. */
extern _Thread_local uintptr_t *collector_free_lists[OBJECT_KINDS]
	__attribute__((tls_model("local-exec")));

static inline void *collector_new(enum object_kind kind)
{
	size_t size = kind == OBJECT_NODE ? sizeof(struct node) : sizeof(struct entry);
	uintptr_t *header = collector_free_lists[kind];

	if (__builtin_expect(!header, 0))
		header = workload_allocated(GC_malloc_many(size), size);
	collector_free_lists[kind] = (uintptr_t *)*header;
	*header = kind;
	return header;
}

/* Words cannot wait on a list of ours, whose links would not be traced. libgc batches them. */
static inline struct array *collector_new_array(enum object_kind kind, size_t length)
{
	size_t size = sizeof(struct array) + length * sizeof(uintptr_t);
	struct array *array = kind == OBJECT_WORDS ? GC_malloc_atomic(size) : GC_malloc(size);

	workload_allocated(array, size);
	array->header = kind;
	array->length = length;
	return array;
}

static inline void collector_store(void *object, uintptr_t *slot, const void *value)
{
	(void)object;
	*slot = (uintptr_t)value;
}

static inline struct collector_root collector_push(void *object)
{
	return (struct collector_root){ object };
}

static inline void *collector_get(struct collector_root root)
{
	return root.object;
}

static inline void collector_set(struct collector_root *root, void *object)
{
	root->object = object;
}

static inline void *collector_pop(struct collector_root root)
{
	return root.object;
}

/* libgc stops threads with signals. */
static inline void collector_poll(void)
{
}

#endif
