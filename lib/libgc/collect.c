/* SPDX-License-Identifier: MIT */
/* When collections may run, what they take as roots, and what the program hears of them. */
#include "libgc/debug.h"

int libgc_never_stop(void)
{
	return 0;
}

static cells_objection *collect_objection(GC_stop_func should_stop)
{
	return should_stop == libgc_never_stop ? NULL : should_stop;
}

static struct cells_policy collect_policy(void)
{
	/* Audits are of the whole heap. */
	const bool has_no_young = libgc.has_no_young || libgc.is_debugging || GC_find_leak;

	return (struct cells_policy){
		.may_collect = !GC_dont_gc,
		.may_collect_unasked = !libgc.collects_only_when_asked,
		.scans_libraries = !GC_no_dls,
		.opaque_is_thread_safe = libgc.expects_threads,
		.grows_only_when_full = GC_dont_expand,
		.keeps_empty_tracts = libgc.never_unmaps,
		.objects = collect_objection(libgc.should_stop),
		.finalizer_weight = libgc.bytes_per_finalizer,
		.divisor = size_max(GC_free_space_divisor, 1),
		.least_headroom = size_min(libgc.least_headroom, SIZE_MAX / 16),
		.most_young = has_no_young || GC_full_freq < 0 ? 0 : (size_t)GC_full_freq,
		.markers = libgc.markers,
	};
}

static void collect_report_size(void)
{
	static size_t reported;
	const size_t size = fallow_cells_figures().size, before = reported;

	reported = size;
	if (GC_on_heap_resize && size != before)
		GC_on_heap_resize(size);
}

static void collect_hear(enum cells_event event)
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
		collect_report_size();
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

static void collect_hear_of_thread(enum cells_thread_event event, pthread_t thread)
{
	if (libgc.on_thread_event)
		libgc.on_thread_event(event == CELLS_THREAD_STOPPED ? GC_EVENT_THREAD_SUSPENDED :
								      GC_EVENT_THREAD_UNSUSPENDED,
				      (void *)thread);
}

static void collect_hear_of_due(void *object)
{
	if (libgc.on_due)
		libgc.on_due(object);
}

static char *collect_correct_top(char *top, pthread_t thread)
{
	void *corrected = top;

	if (libgc.corrector)
		libgc.corrector(&corrected, (void *)thread);
	return corrected;
}

static bool collect_wants_segment(const char *library, struct span segment)
{
	if (libgc_is_displaced(segment))
		return false;
	return !libgc.has_static_roots ||
	       libgc.has_static_roots(library, segment.start, segment.size);
}

static void collect_mark_roots(void)
{
	libgc_mark_toggles();
	if (GC_push_other_roots)
		GC_push_other_roots();
}

const struct cells_client libgc_client = {
	.policy = collect_policy,
	.hear = collect_hear,
	.wants_segment = collect_wants_segment,
	.mark_roots = collect_mark_roots,
	.hear_of_thread = collect_hear_of_thread,
	.hear_of_due = collect_hear_of_due,
	.correct_top = collect_correct_top,
};

static bool collect_now(enum cells_request request, GC_stop_func should_stop, struct caller caller)
{
	bool has_run;

	libgc_start();
	has_run = fallow_cells_collect(request, collect_objection(should_stop), caller);
	libgc_attend_finalizers();
	return has_run;
}

void GC_gcollect(void)
{
	libgc_start();
	collect_now(libgc.trims_when_asked && !libgc.never_unmaps ? CELLS_FULL_AND_TRIM :
								    CELLS_FULL,
		    GC_get_stop_func(), CALLER);
}

void GC_gcollect_and_unmap(void)
{
	collect_now(CELLS_FULL_AND_TRIM, NULL, CALLER);
}

int GC_try_to_collect(GC_stop_func should_stop)
{
	return collect_now(CELLS_FULL, should_stop, CALLER);
}

int GC_collect_a_little(void)
{
	collect_now(CELLS_IF_DUE, NULL, CALLER);
	return 0;
}

void GC_start_incremental_collection(void)
{
	collect_now(CELLS_IF_DUE, NULL, CALLER);
}

/* Young collections come and go by themselves, and protect nothing that a program could notice. */
void GC_enable_incremental(void)
{
	libgc_start();
}

int GC_is_incremental_mode(void)
{
	return 0;
}

int GC_incremental_protection_needs(void)
{
	return GC_PROTECTS_NONE;
}

void GC_disable(void)
{
	fallow_cells_lock();
	GC_dont_gc++;
	fallow_cells_unlock();
}

void GC_enable(void)
{
	fallow_cells_lock();
	GC_dont_gc--;
	fallow_cells_unlock();
}

int GC_is_disabled(void)
{
	return GC_dont_gc != 0;
}

int GC_expand_hp(size_t size)
{
	bool fits;

	libgc_start();
	fallow_cells_lock();
	fits = fallow_cells_widen(size);
	fallow_cells_unlock();
	return fits;
}

void GC_set_max_heap_size(GC_word limit)
{
	fallow_cells_lock();
	libgc.limit = limit;
	if (libgc.is_started)
		fallow_cells_set_limit(limit ? limit : SIZE_MAX);
	fallow_cells_unlock();
}

/* Each collection clears the stack that it has used. */
void *GC_clear_stack(void *result)
{
	return result;
}
