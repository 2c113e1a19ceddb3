// SPDX-License-Identifier: MIT
/* Sets a Fallow heap up for a workload, with defaults for all but its limit and mode. */
#include "on-fallow.h"

#include <string.h>

#include "tools/bench/support/measure.h"

/* A thread changes its entry only while it is attached and running, so never in a collection. */
struct collector_heap {
	struct fallow_heap *heap;
	struct collector *threads[WORKLOAD_MAX_THREADS];
};

_Thread_local struct collector collector;

static struct collector_heap heaps[WORKLOAD_MAX_THREADS];
static struct fallow_heap_options heap_options;
static const struct fallow_class *classes[OBJECT_KINDS];

static const struct fallow_class_options descriptions[OBJECT_KINDS] = {
	[OBJECT_NODE] = {
		.name = "node",
		.fixed_size = sizeof(struct node),
		.fixed.strong = FALLOW_SLOT(struct node, left) | FALLOW_SLOT(struct node, right),
	},
	[OBJECT_ENTRY] = {
		.name = "entry",
		.fixed_size = sizeof(struct entry),
		.fixed.strong = FALLOW_SLOT(struct entry, left) | FALLOW_SLOT(struct entry, right) |
				FALLOW_SLOT(struct entry, payload),
	},
	[OBJECT_REFERENCES] = {
		.name = "references",
		.fixed_size = sizeof(struct array),
		.element_size = sizeof(uintptr_t),
		.element.strong = 1,
	},
	[OBJECT_WORDS] = {
		.name = "words",
		.fixed_size = sizeof(struct array),
		.element_size = sizeof(uintptr_t),
	},
};

static void collector_visit_roots(struct fallow_visitor *visitor, void *data)
{
	struct collector_heap *home = data;

	for (size_t i = 0; i < WORKLOAD_MAX_THREADS; i++) {
		struct collector *state = home->threads[i];

		if (!state)
			continue;
		for (fallow_value *slot = state->stack; slot < state->top; slot++)
			fallow_visit(visitor, slot);
	}
}

/* The overshoot would give Fallow more room than its peers have. */
static void collector_out_of_memory(struct fallow_thread *thread, size_t size,
				    enum fallow_space space, void *data)
{
	(void)thread;
	(void)space;
	(void)data;
	workload_fail("the heap has no room for %zu bytes", size);
}

static struct collector_heap *collector_home(size_t index)
{
	return &heaps[heap_options.is_shared ? 0 : index];
}

void collector_enter(size_t index)
{
	struct collector_heap *home = collector_home(index);
	struct fallow_heap_options options = heap_options;
	struct fallow_error error;

	options.data = home;
	if (!home->heap)
		home->heap = fallow_heap_create(&options, &error);
	collector.thread = home->heap ? fallow_attach(home->heap, &error) : NULL;
	if (!collector.thread)
		workload_fail("%s", error.message);
	memcpy(collector.classes, classes, sizeof(classes));
	collector.top = collector.stack;
	home->threads[index] = &collector;
}

void collector_leave(size_t index)
{
	collector_home(index)->threads[index] = NULL;
	fallow_detach(collector.thread);
}

void collector_wait(void (*function)(void *data), void *data)
{
	fallow_call_blocking(collector.thread, function, data);
}

void collector_start(size_t limit, enum run_mode mode)
{
	struct fallow_error error;

	for (size_t kind = 0; kind < OBJECT_KINDS; kind++) {
		struct fallow_class_options description = descriptions[kind];

		description.size = sizeof(description);
		classes[kind] = fallow_class_create(&description, &error);
		if (!classes[kind])
			workload_fail("%s", error.message);
	}
	heap_options = (struct fallow_heap_options){
		.size = sizeof(heap_options),
		.limit = limit,
		.visit_roots = collector_visit_roots,
		.out_of_memory = collector_out_of_memory,
		.is_shared = mode == RUN_SHARED,
		.barrier_free = mode == RUN_BARRIER_FREE,
	};
	collector_enter(0);
}

static struct fallow_heap_stats collector_stats(void)
{
	struct fallow_heap_stats stats = { .size = sizeof(stats) };

	if (fallow_heap_stats_read(collector.thread, &stats))
		workload_fail("cannot read the heap's figures");
	return stats;
}

void collector_report_live(void)
{
	fallow_collect(collector.thread, FALLOW_COLLECT_OLD);
	measure_report("live_mib", (double)collector_stats().used_bytes / MIB);
}

int64_t collector_finish(void)
{
	const struct fallow_heap_stats stats = collector_stats();

	measure_report("limit_mib", (double)stats.limit_bytes / MIB);
	/* The heap suite leaves these out. They explain a run that is made by hand. */
	measure_report("paused_s", (double)stats.pause_ns / 1e9);
	measure_report("young_collections", (double)stats.young_collections);
	measure_report("old_collections", (double)stats.old_collections);
	measure_report("concurrent_collections", (double)stats.concurrent_collections);
	measure_report("assisted_s", (double)stats.assist_ns / 1e9);
	measure_report("full_collections", (double)stats.full_collections);
	measure_report("moved_mib", (double)stats.moved_bytes / MIB);
	measure_report("peak_committed_mib", (double)stats.peak_committed_bytes / MIB);
	return (int64_t)stats.longest_pause_ns;
}
