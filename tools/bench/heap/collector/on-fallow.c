// SPDX-License-Identifier: MIT
/* Sets a Fallow heap up for a workload, with defaults for all but its limit. */
#include "on-fallow.h"

#include "tools/bench/support/measure.h"

struct collector collector;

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
	struct collector *state = data;

	for (fallow_value *slot = state->stack; slot < state->top; slot++)
		fallow_visit(visitor, slot);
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

void collector_start(size_t limit)
{
	struct fallow_heap_options options = {
		.size = sizeof(options),
		.limit = limit,
		.data = &collector,
		.visit_roots = collector_visit_roots,
		.out_of_memory = collector_out_of_memory,
	};
	struct fallow_error error;
	struct fallow_heap *heap;

	for (size_t kind = 0; kind < OBJECT_KINDS; kind++) {
		struct fallow_class_options description = descriptions[kind];

		description.size = sizeof(description);
		collector.classes[kind] = fallow_class_create(&description, &error);
		if (!collector.classes[kind])
			workload_fail("%s", error.message);
	}
	collector.top = collector.stack;
	heap = fallow_heap_create(&options, &error);
	collector.thread = heap ? fallow_attach(heap, &error) : NULL;
	if (!collector.thread)
		workload_fail("%s", error.message);
}

int64_t collector_finish(void)
{
	struct fallow_heap_stats stats = { .size = sizeof(stats) };

	if (fallow_heap_stats_read(collector.thread, &stats))
		workload_fail("cannot read the heap's figures");
	measure_report("limit_mib", (double)stats.limit_bytes / MIB);
	/* The suite leaves these out. They explain a run that is made by hand. */
	measure_report("paused_s", (double)stats.pause_ns / 1e9);
	measure_report("young_collections", (double)stats.young_collections);
	measure_report("old_collections", (double)stats.old_collections);
	measure_report("full_collections", (double)stats.full_collections);
	measure_report("moved_mib", (double)stats.moved_bytes / MIB);
	measure_report("peak_committed_mib", (double)stats.peak_committed_bytes / MIB);
	return (int64_t)stats.longest_pause_ns;
}
