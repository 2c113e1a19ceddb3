/* SPDX-License-Identifier: MIT */
/* The fast paths of collector.h on Fallow: inline allocation, barriers and a shadow stack. */
#ifndef BENCH_COLLECTOR_ON_FALLOW_H
#define BENCH_COLLECTOR_ON_FALLOW_H

#include <fallow/thread.h>

#include "objects.h"
#include "run.h"
#include "tools/bench/support/workload.h"

struct collector_root {
	fallow_value *slot;
};

struct collector {
	struct fallow_thread *thread;
	const struct fallow_class *classes[OBJECT_KINDS];
	fallow_value *top;
	/* A workload holds a root for each level of a tree, and a few more. */
	fallow_value stack[64];
};

extern _Thread_local struct collector collector __attribute__((tls_model("local-exec")));

/* Collects, and reports live_mib. */
void collector_report_live(void);

static inline void *collector_new(enum object_kind kind)
{
	void *object = fallow_allocate(collector.thread, collector.classes[kind]);

	return workload_allocated(object,
				  kind == OBJECT_NODE ? sizeof(struct node) : sizeof(struct entry));
}

static inline struct array *collector_new_array(enum object_kind kind, size_t length)
{
	void *array = fallow_allocate_array(collector.thread, collector.classes[kind], length);

	return workload_allocated(array, sizeof(struct array) + length * sizeof(uintptr_t));
}

static inline void collector_store(void *object, uintptr_t *slot, const void *value)
{
	fallow_store(collector.thread, object, slot, (fallow_value)value);
}

static inline struct collector_root collector_push(void *object)
{
	struct collector_root root = { collector.top++ };

	*root.slot = (fallow_value)object;
	return root;
}

static inline void *collector_get(struct collector_root root)
{
	return (void *)*root.slot;
}

static inline void collector_set(struct collector_root *root, void *object)
{
	*root->slot = (fallow_value)object;
}

static inline void *collector_pop(struct collector_root root)
{
	collector.top = root.slot;
	return collector_get(root);
}

static inline void collector_poll(void)
{
	fallow_safepoint(collector.thread);
}

#endif
