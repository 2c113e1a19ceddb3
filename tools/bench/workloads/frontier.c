// SPDX-License-Identifier: MIT
/*
 * Writers grow a heap 4 KiB at a time and compute every word that they store.
 *
 * A lone writer then does the same work again on the same blocks, now resident. Its stall is the
 * time that the first pass took beyond the second, so it includes the calls to malloc.
 *
 * With BENCH_HUGE_MAPPING set, the blocks are cut in order from an MADV_HUGEPAGE mapping: the
 * kernel's huge-page faults, with no allocator to pay for.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <fallow/stats.h>

#include "tools/bench/support/measure.h"
#include "tools/bench/support/workload.h"

#define BLOCK_SIZE (4 * KIB)
#define BLOCK_WORDS (BLOCK_SIZE / sizeof(uint64_t))
/* A multiple of the huge-page size under 4 KiB and 16 KiB pages alike. */
#define MAPPING_ALIGNMENT (32 * MIB)

struct step {
	uint64_t *block;
	uint64_t last_word;
	int64_t ns;
};

struct writer {
	_Alignas(128) struct step *steps;
	size_t count;
	char *mapping;
	int64_t total_ns;
	long faults;
};

static char *map_or_fail(size_t size, int flags)
{
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags,
			   -1, 0);

	if (start == MAP_FAILED)
		workload_fail("cannot map %zu bytes: %s", size, strerror(errno));
	return start;
}

static void writer_prepare(struct writer *writer, size_t bytes)
{
	writer->count = bytes / BLOCK_SIZE;
	writer->steps = (void *)map_or_fail(writer->count * sizeof(struct step), MAP_POPULATE);
	if (!getenv("BENCH_HUGE_MAPPING"))
		return;

	writer->mapping = map_or_fail(bytes + MAPPING_ALIGNMENT, 0);
	writer->mapping += -(uintptr_t)writer->mapping % MAPPING_ALIGNMENT;
	if (madvise(writer->mapping, bytes, MADV_HUGEPAGE))
		workload_fail("cannot ask for huge pages: %s", strerror(errno));
}

static long thread_faults(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_minflt + usage.ru_majflt;
}

static uint64_t *writer_take_block(const struct writer *writer, size_t index)
{
	if (writer->mapping)
		return (void *)(writer->mapping + index * BLOCK_SIZE);
	return workload_allocated(malloc(BLOCK_SIZE), BLOCK_SIZE);
}

/* One pass over the writer's blocks, taking each that it does not have yet. */
static void *writer_pass(void *state)
{
	struct writer *writer = state;
	long faults = thread_faults();
	int64_t start = measure_ns(CLOCK_MONOTONIC);
	uint64_t word = (uint64_t)start;
	int64_t before = start;

	for (size_t i = 0; i < writer->count; i++) {
		struct step *step = &writer->steps[i];
		uint64_t *block = step->block ? step->block : writer_take_block(writer, i);
		int64_t after;

		for (size_t at = 0; at < BLOCK_WORDS; at++) {
			workload_random(&word);
			block[at] = word;
		}
		after = measure_ns(CLOCK_MONOTONIC);
		*step = (struct step){ block, word, after - before };
		before = after;
	}
	writer->total_ns = before - start;
	writer->faults = thread_faults() - faults;
	return NULL;
}

static void writer_check(const struct writer *writer)
{
	for (size_t i = 0; i < writer->count; i++) {
		if (writer->steps[i].block[BLOCK_WORDS - 1] != writer->steps[i].last_word)
			workload_fail("block %zu lost what was written to it", i);
	}
}

static void report_stall(struct writer *writer)
{
	int64_t fresh_ns = writer->total_ns;
	int64_t longest_ns = 0;
	int64_t stall_ns;

	for (size_t i = 0; i < writer->count; i++) {
		if (writer->steps[i].ns > longest_ns)
			longest_ns = writer->steps[i].ns;
	}
	measure_report("max_pause_ms", (double)longest_ns / 1e6);
	measure_report("page_faults", (double)writer->faults);

	writer_pass(writer);
	stall_ns = fresh_ns > writer->total_ns ? fresh_ns - writer->total_ns : 0;
	measure_report("stall_ns_per_4kib", (double)stall_ns / (double)writer->count);
}

/* Reports nothing unless the process is on Fallow and its pager has a userfaultfd. */
static void report_uffd_share(void)
{
	typeof(fallow_stats_read) *stats_read = dlsym(RTLD_DEFAULT, "fallow_stats_read");
	struct fallow_stats stats = { .size = sizeof(stats) };
	uint64_t supplied;

	if (!stats_read || stats_read(&stats) || stats.pager_mode < FALLOW_PAGER_UFFD)
		return;
	supplied = stats.pager_moved_bytes + stats.pager_copied_bytes;
	measure_report("uffd_share", (double)supplied / (double)stats.fresh_bytes);
}

int main(int argc, char **argv)
{
	static struct writer writers[WORKLOAD_MAX_THREADS];
	int64_t wall_ns, cpu_ns;
	size_t count, bytes;

	workload_expect_arguments(argc, 2, "WRITERS MIB-EACH");
	count = workload_number(argv[1], 1, WORKLOAD_MAX_THREADS);
	bytes = workload_number(argv[2], 1, UINT32_MAX) * MIB;
	for (size_t i = 0; i < count; i++)
		writer_prepare(&writers[i], bytes);

	cpu_ns = -measure_ns(CLOCK_PROCESS_CPUTIME_ID);
	wall_ns = -measure_ns(CLOCK_MONOTONIC);
	if (count == 1)
		writer_pass(writers);
	else
		workload_run_threads(writer_pass, writers, sizeof(*writers), count);
	wall_ns += measure_ns(CLOCK_MONOTONIC);
	cpu_ns += measure_ns(CLOCK_PROCESS_CPUTIME_ID);

	measure_report("wall_s", (double)wall_ns / 1e9);
	measure_report("cpu_s", (double)cpu_ns / 1e9);
	report_uffd_share();
	for (size_t i = 0; i < count; i++)
		writer_check(&writers[i]);
	if (count == 1)
		report_stall(writers);
	return 0;
}
