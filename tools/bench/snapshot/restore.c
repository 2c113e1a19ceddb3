/* SPDX-License-Identifier: MIT */
/* Restores the modules in the way that BENCH_SUBJECT names, and reads some of them. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/bench/snapshot/modules.h"
#include "tools/bench/support/measure.h"
#include "tools/bench/support/workload.h"

static const struct table *restore_mapping(const char *path)
{
	const int file = open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (file < 0 || fstat(file, &status) ||
	    mmap(MODULES_IMAGE_ADDRESS, status.st_size, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_FIXED_NOREPLACE, file, 0) == MAP_FAILED)
		workload_fail("cannot map %s: %s", path, strerror(errno));
	return (const struct table *)(void *)MODULES_IMAGE_ADDRESS;
}

static const struct table *restore_snapshot(const char *path, bool eager)
{
	struct fallow_thread *thread = modules_attach();
	const struct fallow_snapshot_options options = { .size = sizeof(options),
							 .classes = modules_classes,
							 .class_count = MODULES_CLASSES,
							 .eager = eager };
	struct fallow_error error = { 0, "it has no modules" };
	const struct fallow_snapshot *snapshot =
		fallow_snapshot_open(thread, path, &options, &error);
	fallow_value table;

	if (!snapshot || fallow_snapshot_find(snapshot, "modules", &table))
		workload_fail("%s", error.message);
	return (const struct table *)table;
}

/* Puts all of the file in the page cache, or none. Returns its size. */
static size_t set_cache(const char *path, bool warm)
{
	const int file = open(path, O_RDONLY | O_CLOEXEC);
	static char bytes[256 * KIB];
	struct stat status;

	if (file < 0 || fstat(file, &status) ||
	    (!warm && posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED)))
		workload_fail("cannot open %s: %s", path, strerror(errno));
	while (warm && read(file, bytes, sizeof(bytes)) > 0)
		continue;
	close(file);
	return status.st_size;
}

int main(int argc, char **argv)
{
	const char *subject = getenv("BENCH_SUBJECT"), *path;
	const struct table *table;
	size_t percent, count, first;
	int64_t wall, cpu;

	workload_expect_arguments(argc, 6,
				  "warm|cold PERCENT COMPRESSED UNCOMPRESSED PLACED IMAGE");
	if (!subject)
		workload_fail("BENCH_SUBJECT is not set");
	percent = workload_number(argv[2], 0, 100);
	path = argv[strcmp(subject, "mmap") == 0    ? 6 :
		    strstr(subject, "in-place")	    ? 5 :
		    strstr(subject, "uncompressed") ? 4 :
						      3];
	measure_report("file_mib", (double)set_cache(path, strcmp(argv[1], "warm") == 0) / MIB);

	wall = measure_ns(CLOCK_MONOTONIC);
	cpu = measure_ns(CLOCK_PROCESS_CPUTIME_ID);
	table = path == argv[6] ? restore_mapping(path) :
				  restore_snapshot(path, strcmp(subject, "eager") == 0);
	count = table->array.length / 2 * percent / 100;
	first = (table->array.length / 2 - count) / 3;
	for (size_t i = 2 * first; i < 2 * (first + count); i += 2) {
		if (modules_add_up((const struct syntax *)table->slots[i]) !=
		    table->slots[i + 1] >> 1)
			workload_fail("module %zu does not add up", i / 2);
	}
	measure_report("wall_s", (double)(measure_ns(CLOCK_MONOTONIC) - wall) / 1e9);
	measure_report("cpu_s", (double)(measure_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu) / 1e9);
	return printf("%zu of %zu modules\n", count, table->array.length / 2) < 0;
}
