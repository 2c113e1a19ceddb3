// SPDX-License-Identifier: MIT
/* Frees a heap of blocks of 64 to 1,024 bytes, falls idle, and sees what stays resident. */
#include <sys/mman.h>

#include "tools/bench/support/measure.h"
#include "tools/bench/support/object.h"

#define IDLE_SECONDS 12
#define CPU_WATCH_SECONDS 2
/* Reading two clocks in turn invents this much time for threads that do not exist. */
#define CLOCK_SKEW_NS 10000
#define KEEP_ONE_IN 64

struct heap {
	struct object_maker maker;
	struct object **objects;
	size_t count;
	struct object **kept;
	size_t kept_count;
};

static void heap_fill(struct heap *heap)
{
	heap->objects = workload_map_table(heap->count);
	for (size_t i = 0; i < heap->count; i++) {
		uint32_t size = 64 + workload_random_below(&heap->maker.random, 1024 - 64 + 1);

		heap->objects[i] = object_new_sized(&heap->maker, size);
	}
}

static void heap_set_some_aside(struct heap *heap)
{
	heap->kept = workload_map_table(heap->count / KEEP_ONE_IN + 1);
	for (size_t i = 0; i < heap->count; i += KEEP_ONE_IN) {
		heap->kept[heap->kept_count++] = heap->objects[i];
		heap->objects[i] = NULL;
	}
}

static void *heap_empty(void *state)
{
	struct heap *heap = state;

	object_delete_all(&heap->maker, heap->objects, heap->count);
	munmap((void *)heap->objects, heap->count * sizeof(struct object *));
	return NULL;
}

static int64_t other_threads_cpu_ns(void)
{
	int64_t own = measure_ns(CLOCK_THREAD_CPUTIME_ID);

	return measure_ns(CLOCK_PROCESS_CPUTIME_ID) - own;
}

static void watch_idleness(void)
{
	double resident_mib;
	int64_t cpu_ns;

	workload_sleep(IDLE_SECONDS);
	resident_mib = measure_resident_mib();

	cpu_ns = -other_threads_cpu_ns();
	workload_sleep(CPU_WATCH_SECONDS);
	cpu_ns += other_threads_cpu_ns();

	measure_report("idle_rss_mib", resident_mib);
	if (cpu_ns < CLOCK_SKEW_NS)
		cpu_ns = 0;
	measure_report("idle_cpu_ms_per_s", (double)cpu_ns / 1e6 / CPU_WATCH_SECONDS);
}

int main(int argc, char **argv)
{
	struct heap heap = { .maker.random = 1 };

	workload_expect_arguments(argc, 2, "owner|other-thread|keep-some BLOCKS");
	heap.count = workload_number(argv[2], 1, UINT32_MAX);
	heap_fill(&heap);

	if (strcmp(argv[1], "owner") == 0) {
		heap_empty(&heap);
	} else if (strcmp(argv[1], "other-thread") == 0) {
		workload_run_threads(heap_empty, &heap, sizeof(heap), 1);
	} else if (strcmp(argv[1], "keep-some") == 0) {
		heap_set_some_aside(&heap);
		heap_empty(&heap);
	} else {
		workload_fail("'%s' is not owner, other-thread or keep-some", argv[1]);
	}
	watch_idleness();

	object_delete_all(&heap.maker, heap.kept, heap.kept_count);
	object_check_balance(heap.maker.balance);
	return 0;
}
