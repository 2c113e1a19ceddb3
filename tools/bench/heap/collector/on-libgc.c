// SPDX-License-Identifier: MIT
/* Sets libgc up for a workload, and times its collections. */
#include "on-libgc.h"

#include "tools/bench/support/measure.h"

struct collector_call {
	void (*function)(void *data);
	void *data;
};

_Thread_local uintptr_t *collector_free_lists[OBJECT_KINDS];

static int64_t pause_start, longest_pause;

static void collector_on_event(GC_EventType event)
{
	int64_t pause;

	if (event == GC_EVENT_START)
		pause_start = measure_ns(CLOCK_MONOTONIC);
	if (event != GC_EVENT_END)
		return;
	pause = measure_ns(CLOCK_MONOTONIC) - pause_start;
	if (pause > longest_pause)
		longest_pause = pause;
}

void collector_enter(size_t index)
{
	struct GC_stack_base base;

	if (GC_get_stack_base(&base) != GC_SUCCESS || GC_register_my_thread(&base) != GC_SUCCESS)
		workload_fail("libgc cannot register thread %zu", index);
	GC_add_roots(collector_free_lists, collector_free_lists + OBJECT_KINDS);
}

void collector_leave(size_t index)
{
	(void)index;
	GC_remove_roots(collector_free_lists, collector_free_lists + OBJECT_KINDS);
	GC_unregister_my_thread();
}

static void *collector_make_call(void *data)
{
	struct collector_call *call = data;

	call->function(call->data);
	return NULL;
}

void collector_wait(void (*function)(void *data), void *data)
{
	struct collector_call call = { function, data };

	GC_do_blocking(collector_make_call, &call);
}

void collector_start(size_t limit, enum run_mode mode)
{
	(void)mode;
	/* Otherwise every object grows by a byte, and a node takes 48. */
	GC_set_all_interior_pointers(0);
	GC_INIT();
	GC_start_mark_threads();
	GC_allow_register_threads();
	GC_add_roots(collector_free_lists, collector_free_lists + OBJECT_KINDS);
	GC_set_warn_proc(GC_ignore_warn_proc);

	/* It fills a heap that was asked for before it collects, and must not give up when full. */
	GC_set_max_heap_size(limit);
	GC_set_max_retries(2);
	if (!GC_expand_hp(limit - GC_get_heap_size()))
		workload_fail("libgc cannot grow to %zu bytes", limit);

	if (GC_size(collector_new(OBJECT_NODE)) != sizeof(struct node))
		workload_fail("libgc pads its objects");
	GC_set_on_collection_event(collector_on_event);
}

int64_t collector_finish(void)
{
	measure_report("full_collections", (double)GC_get_gc_no());
	measure_report("mark_threads", GC_get_parallel() + 1);
	return longest_pause;
}
