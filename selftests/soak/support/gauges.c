// SPDX-License-Identifier: MIT
/* Means are compared, since any one reading depends on where the round happened to end. */
#include "selftests/soak/support/gauges.h"

#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

#include "selftests/harness/heap.h"

/* Fewer in a period say nothing about a trend. */
#define READINGS_LEAST 5

static size_t gauges_count_entries(const char *path)
{
	DIR *directory = opendir(path);
	size_t count = 0;

	while (directory && readdir(directory))
		count++;
	if (directory)
		closedir(directory);
	return count ? count - 2 : 0;
}

static size_t gauges_memory(void)
{
	const struct fallow_stats stats = heap_stats();

	return (process_resident() + stats.cold_bytes) / KIB;
}

static size_t gauges_spilled(void)
{
	return heap_stats().cold_file_bytes / KIB;
}

static size_t gauges_addresses(void)
{
	return process_thread_status(gettid(), "VmSize:", 10);
}

static size_t gauges_descriptors(void)
{
	const size_t count = gauges_count_entries("/proc/self/fd");

	ASSERT_LT(0, count);
	return count;
}

static size_t gauges_helpers_descriptors(void)
{
	pid_t helpers[PROCESS_HELPERS_MAX];
	size_t most = 0;

	for (size_t count = process_helpers(helpers); count--;) {
		char path[64];

		snprintf(path, sizeof(path), "/proc/self/task/%d/fd", helpers[count]);
		most = size_max(most, gauges_count_entries(path));
	}
	return most;
}

static size_t gauges_threads(void)
{
	return gauges_count_entries("/proc/self/task");
}

static const struct gauge {
	const char *name;
	size_t (*read)(void);
	size_t slack; /* beyond a tenth */
} gauges[] = {
	{ "memory, KiB", gauges_memory, 0 },
	{ "cold file, KiB", gauges_spilled, 4 * KIB },
	{ "addresses, KiB", gauges_addresses, 256 * KIB },
	{ "mappings", process_mappings, 10 },
	{ "descriptors", gauges_descriptors, 1 },
	{ "helpers' descriptors", gauges_helpers_descriptors, 1 },
	{ "threads", gauges_threads, 1 },
};

static size_t sums[ARRAY_SIZE(gauges)][GAUGES_PERIODS], readings[GAUGES_PERIODS];

void gauges_read(size_t period)
{
	for (size_t i = 0; i < ARRAY_SIZE(gauges); i++)
		sums[i][period] += gauges[i].read();
	readings[period]++;
}

void gauges_expect_flat(void)
{
	for (size_t period = 0; period < GAUGES_PERIODS; period++)
		ASSERT_LE(READINGS_LEAST, readings[period]);
	for (size_t i = 0; i < ARRAY_SIZE(gauges); i++) {
		size_t means[GAUGES_PERIODS];

		for (size_t period = 0; period < GAUGES_PERIODS; period++)
			means[period] = sums[i][period] / readings[period];
		TH_LOG("%-21s %9zu %9zu %9zu %9zu %9zu", gauges[i].name, means[0], means[1],
		       means[2], means[3], means[4]);
		EXPECT_LE(means[GAUGES_PERIODS - 1], means[1] + means[1] / 10 + gauges[i].slack);
	}
}
