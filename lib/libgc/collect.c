/* SPDX-License-Identifier: MIT */
/* When collections may run, what they take as roots, and what the program hears of them. */
#include "libgc/libgc.h"

static struct cells_policy collect_policy(void)
{
	return (struct cells_policy){
		.may_collect = !GC_dont_gc,
		.may_collect_unasked = !libgc.collects_only_when_asked,
		.scans_libraries = !GC_no_dls,
		.opaque_is_thread_safe = libgc.expects_threads,
		.divisor = size_max(GC_free_space_divisor, 1),
		.least_headroom = size_min(libgc.least_headroom, SIZE_MAX / 16),
		.most_young = libgc.has_no_young || GC_full_freq < 0 ? 0 : (size_t)GC_full_freq,
		.markers = libgc.markers,
	};
}

static void collect_report_size(void)
{
	static size_t reported;
	const size_t size = fallow_cells_figures().size;

	if (GC_on_heap_resize && size != reported)
		GC_on_heap_resize(size);
	reported = size;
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
	if (event == CELLS_END) {
		libgc_log_collection();
		collect_report_size();
	}
	if (libgc.on_event)
		libgc.on_event(events[event]);
	if (event == CELLS_BEGIN) {
		libgc_check_alone();
		if (libgc.on_start)
			libgc.on_start();
	}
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
	if (GC_push_other_roots)
		GC_push_other_roots();
}

const struct cells_client libgc_client = { collect_policy, collect_hear, collect_wants_segment,
					   collect_mark_roots };

static bool collect_now(enum cells_request request, struct caller caller)
{
	bool has_run;

	libgc_start();
	has_run = fallow_cells_collect(request, caller);
	libgc_attend_finalizers();
	return has_run;
}

void GC_gcollect(void)
{
	collect_now(libgc.trims_when_asked ? CELLS_FULL_AND_TRIM : CELLS_FULL, CALLER);
}

void GC_gcollect_and_unmap(void)
{
	collect_now(CELLS_FULL_AND_TRIM, CALLER);
}

/* A collection that has begun runs to its end. */
int GC_try_to_collect(GC_stop_func should_stop)
{
	return !should_stop() && collect_now(CELLS_FULL, CALLER);
}

int GC_collect_a_little(void)
{
	collect_now(CELLS_IF_DUE, CALLER);
	return 0;
}

void GC_start_incremental_collection(void)
{
	collect_now(CELLS_IF_DUE, CALLER);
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

int GC_is_marked(const void *object)
{
	return fallow_cells_find(object).is_marked;
}

void GC_set_mark_bit(const void *object)
{
	fallow_cells_keep(object);
}

/* Each collection clears the stack that it has used. */
void *GC_clear_stack(void *result)
{
	return result;
}
