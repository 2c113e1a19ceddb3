// SPDX-License-Identifier: MIT
/* A program that hardly allocates: what an allocator costs before it has work to do. */
#include <errno.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/bench/support/measure.h"
#include "tools/bench/support/object.h"

#define OBJECTS 100

/* Returns the resident memory at its height if @measure is set. */
static double live_briefly(bool measure)
{
	struct object_maker maker = { .random = 1 };
	struct object *objects[OBJECTS];
	double resident_mib = 0;

	object_choose_sizes();
	for (size_t i = 0; i < OBJECTS; i++)
		objects[i] = object_new(&maker);
	if (measure)
		resident_mib = measure_resident_mib();
	object_delete_all(&maker, objects, OBJECTS);
	object_check_balance(maker.balance);
	return resident_mib;
}

static void run_copy(char *name)
{
	char *arguments[] = { name, NULL };
	int error, status;
	pid_t child;

	error = posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ);
	if (error)
		workload_fail("cannot start a copy: %s", strerror(error));
	if (waitpid(child, &status, 0) < 0)
		workload_fail("cannot wait for a copy: %s", strerror(errno));
	if (status)
		workload_fail("a copy ended with wait status %#x", (unsigned int)status);
}

/* With no argument it is the tiny program. With a count it times that many copies of itself. */
int main(int argc, char **argv)
{
	size_t copies;
	int64_t start;

	if (argc == 1) {
		live_briefly(false);
		return 0;
	}
	workload_expect_arguments(argc, 1, "[COPIES]");
	copies = workload_number(argv[1], 1, SIZE_MAX);

	/* The kernel's own high-water mark is too coarse here, and counts the parent before exec. */
	measure_report("peak_rss_mib", live_briefly(true));

	start = measure_ns(CLOCK_MONOTONIC);
	for (size_t i = 0; i < copies; i++)
		run_copy(argv[0]);
	measure_report("ns_per_op", (double)(measure_ns(CLOCK_MONOTONIC) - start) / (double)copies);
	return 0;
}
