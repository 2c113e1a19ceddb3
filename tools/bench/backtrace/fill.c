// SPDX-License-Identifier: MIT
/* Times new traces of an interpreter's frames, which are a linked list. */
#include <fallow/backtrace.h>
#include <stdio.h>

#include "tools/bench/heap/collector/collector.h"
#include "tools/bench/support/measure.h"

#define BATCH 50
#define METHODS 16
/* HotSpot's default cap. */
#define MAX_DEPTH 1024

struct method {
	size_t version;
	struct collector_root owner;
};

struct frame {
	const struct frame *caller;
	const struct method *method;
	uint32_t position;
};

static struct method methods[METHODS];
static struct frame frames[MAX_DEPTH];

/* Returns the innermost frame. */
static const struct frame *fill_make_stack(size_t depth)
{
	const struct frame *top = NULL;
	uint64_t random = 1;

	for (size_t i = 0; i < METHODS; i++)
		methods[i] = (struct method){ i, collector_push(collector_new(OBJECT_NODE)) };
	for (size_t i = 0; i < depth; i++) {
		frames[i].caller = top;
		frames[i].method = &methods[workload_random_below(&random, METHODS)];
		frames[i].position = workload_random(&random);
		top = &frames[i];
	}
	return top;
}

static struct fallow_backtrace *fill_trace(const struct frame *frame)
{
	struct fallow_backtrace_builder builder;

	fallow_backtrace_begin(&builder, collector.thread, NULL, MAX_DEPTH);
	for (; frame; frame = frame->caller) {
		const struct method *method = frame->method;

		if (!fallow_backtrace_push(&builder, (uintptr_t)method, frame->position,
					   method->version, *method->owner.slot))
			workload_fail("a frame was left out");
	}
	return fallow_backtrace_end(&builder);
}

/* Returns the nanoseconds for each trace, and leaves the last in @last. */
static double fill_time(const struct frame *top, struct collector_root last, int64_t duration)
{
	int64_t start = measure_ns(CLOCK_MONOTONIC), elapsed;
	size_t traces = 0;

	do {
		for (size_t i = 0; i < BATCH; i++)
			*last.slot = (fallow_value)fill_trace(top);
		traces += BATCH;
		elapsed = measure_ns(CLOCK_MONOTONIC) - start;
	} while (elapsed < duration);
	return (double)elapsed / (double)traces;
}

static void fill_check(const struct fallow_backtrace *trace, const struct frame *frame)
{
	for (size_t i = 0; frame; frame = frame->caller, i++) {
		const struct method *method = frame->method;
		struct fallow_backtrace_frame kept;

		if (!fallow_backtrace_read(trace, i, &kept) || kept.method != (uintptr_t)method ||
		    kept.position != frame->position || kept.version != method->version ||
		    kept.owner != *method->owner.slot)
			workload_fail("frame %zu is not what was pushed", i);
	}
}

int main(int argc, char **argv)
{
	struct collector_root last;
	const struct frame *top;
	int64_t duration;
	size_t depth;

	workload_expect_arguments(argc, 3, "LIMIT_MIB DEPTH MILLISECONDS");
	depth = workload_number(argv[2], 1, MAX_DEPTH);
	duration = (int64_t)workload_number(argv[3], 1, UINT32_MAX) * 1000000;
	run_start(argv[1]);
	top = fill_make_stack(depth);
	last = collector_push(NULL);

	fill_time(top, last, duration);
	measure_report("ns_per_op", fill_time(top, last, duration) / (double)depth);

	fill_check(collector_get(last), top);
	printf("%zu frames\n", fallow_backtrace_depth(collector_get(last)));
	return 0;
}
