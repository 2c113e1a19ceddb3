// SPDX-License-Identifier: MIT
/* Names the seven benchmarks, and warms up, times and checks one of them. */
#include "loop.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "tools/bench/support/measure.h"
#include "tools/bench/support/workload.h"

struct loop_benchmark {
	const char *name;
	enum loop_kind kind;
	bool decodes;
};

static const struct loop_benchmark benchmarks[] = {
	{ .name = "add-remove-local", .kind = LOOP_LOCAL },
	{ .name = "add-remove-global", .kind = LOOP_GLOBAL },
	{ .name = "add-remove-weak", .kind = LOOP_WEAK },
	{ .name = "decode-local", .kind = LOOP_LOCAL, .decodes = true },
	{ .name = "decode-global", .kind = LOOP_GLOBAL, .decodes = true },
	{ .name = "decode-weak", .kind = LOOP_WEAK, .decodes = true },
	{ .name = "decode-handle", .kind = LOOP_HANDLE, .decodes = true },
};

static const struct loop_benchmark *loop_find(const char *name)
{
	for (size_t i = 0; i < sizeof(benchmarks) / sizeof(*benchmarks); i++) {
		if (!strcmp(benchmarks[i].name, name))
			return &benchmarks[i];
	}
	workload_fail("no benchmark is called '%s'", name);
}

void loop_run(const struct loop_subject *subject, void *state, const char *name, const char *count)
{
	const struct loop_benchmark *benchmark = loop_find(name);
	size_t (*loop)(void *, enum loop_kind, size_t) =
		benchmark->decodes ? subject->decode : subject->add_remove;
	size_t operations = workload_number(count, 1, SIZE_MAX);
	int64_t start, elapsed;
	size_t right;

	loop(state, benchmark->kind, operations / 10);
	start = measure_ns(CLOCK_MONOTONIC);
	right = loop(state, benchmark->kind, operations);
	elapsed = measure_ns(CLOCK_MONOTONIC) - start;

	if (right != operations)
		workload_fail("%zu operations gave the wrong result", operations - right);
	measure_report("ns_per_op", (double)elapsed / (double)operations);
	printf("%zu operations\n", right);
	fflush(stdout);
}
