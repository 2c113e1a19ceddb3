/* SPDX-License-Identifier: MIT */
/* What the conservative space asks of the program and tells it: the policy, roots and events. */
#include "libgc/guards.h"

cells_stop_function *libgc_stop_function(GC_stop_func should_stop)
{
	return should_stop == libgc_never_stop ? NULL : should_stop;
}

static struct cells_policy client_policy(void)
{
	/* Audits are of the whole heap. */
	const bool has_no_young = libgc.has_no_young || libgc.is_debugging || GC_find_leak;

	return (struct cells_policy){
		.may_collect = !GC_dont_gc,
		.may_collect_unasked = !libgc.collects_only_when_asked,
		.may_premark = !has_no_young && !GC_dont_expand,
		.scans_libraries = !GC_no_dls,
		.opaque_is_thread_safe = libgc.expects_threads,
		.grows_only_when_full = GC_dont_expand,
		.keeps_empty_blocks = libgc.never_unmaps,
		.should_stop = libgc_stop_function(libgc.should_stop),
		.finalizer_weight = libgc.bytes_per_finalizer,
		.divisor = size_max(GC_free_space_divisor, 1),
		.least_headroom = size_min(libgc.least_headroom, SIZE_MAX / 16),
		.most_young = has_no_young || GC_full_freq < 0 ? 0 : (size_t)GC_full_freq,
		.markers = libgc.markers,
	};
}

static void client_report_size(void)
{
	static size_t reported;
	const size_t size = fallow_cells_stats().size, before = reported;

	reported = size;
	if (GC_on_heap_resize && size != before)
		GC_on_heap_resize(size);
}

static void client_notify(enum cells_event event)
{
	static const GC_EventType events[] = {
		[CELLS_BEGIN] = GC_EVENT_START,
		[CELLS_STOPPING] = GC_EVENT_PRE_STOP_WORLD,
		[CELLS_STOPPED] = GC_EVENT_POST_STOP_WORLD,
		[CELLS_MARKING] = GC_EVENT_MARK_START,
		[CELLS_MARKED] = GC_EVENT_MARK_END,
		[CELLS_RESUMING] = GC_EVENT_PRE_START_WORLD,
		[CELLS_RESUMED] = GC_EVENT_POST_START_WORLD,
		[CELLS_SWEEPING] = GC_EVENT_RECLAIM_START,
		[CELLS_SWEPT] = GC_EVENT_RECLAIM_END,
		[CELLS_END] = GC_EVENT_END,
	};

	GC_gc_no += event == CELLS_MARKED;
	if (event == CELLS_END)
		libgc_log_collection();
	if (event == CELLS_END || event == CELLS_RESIZED)
		client_report_size();
	if (libgc.on_event && event != CELLS_RESIZED)
		libgc.on_event(events[event]);
	if (event == CELLS_SWEEPING)
		audit_heap();
	if (event == CELLS_BEGIN) {
		libgc_check_alone();
		libgc_check_imports();
		if (libgc.on_start)
			libgc.on_start();
		libgc_judge_toggles();
	}
}

static void client_notify_of_thread(enum cells_thread_event event, pthread_t thread)
{
	if (libgc.on_thread_event)
		libgc.on_thread_event(event == CELLS_THREAD_STOPPED ? GC_EVENT_THREAD_SUSPENDED :
								      GC_EVENT_THREAD_UNSUSPENDED,
				      (void *)thread);
}

static void client_notify_of_due(void *object)
{
	if (libgc.on_due)
		libgc.on_due(object);
}

static char *client_correct_top(char *top, pthread_t thread)
{
	void *corrected = top;

	if (libgc.corrector)
		libgc.corrector(&corrected, (void *)thread);
	return corrected;
}

static bool client_wants_segment(const char *library, struct span segment)
{
	if (libgc_is_displaced(segment))
		return false;
	return !libgc.has_static_roots ||
	       libgc.has_static_roots(library, segment.start, segment.size);
}

static void client_mark_roots(void)
{
	libgc_mark_toggles();
	if (GC_push_other_roots)
		GC_push_other_roots();
}

const struct cells_client libgc_client = {
	.policy = client_policy,
	.notify = client_notify,
	.wants_segment = client_wants_segment,
	.mark_roots = client_mark_roots,
	.notify_of_thread = client_notify_of_thread,
	.notify_of_due = client_notify_of_due,
	.correct_top = client_correct_top,
};
