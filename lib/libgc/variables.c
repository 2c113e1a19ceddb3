/* SPDX-License-Identifier: MIT */
/*
 * libgc's variables and their accessors. A program that names a variable may get a copy of its own,
 * which the loader then makes the one in use here too.
 */
#include <stdio.h>
#include <unistd.h>

#include "libgc/libgc.h"

static void *variables_return_null(UNUSED size_t size)
{
	return NULL;
}

static void variables_warn(char *format, GC_word argument)
{
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
	dprintf(libgc.errors, format, argument);
#pragma GCC diagnostic pop
}

/* The message has been printed. */
static void variables_before_abort(const char *message)
{
	while (message && libgc.loops_on_abort)
		pause();
}

/* Programs call this from their own. Stacks are scanned whether they do or not. */
static void variables_push_no_roots(void)
{
}

int libgc_never_stop(void)
{
	return 0;
}

struct libgc libgc = {
	.suspend_signal = SIGPWR,
	.restart_signal = SIGXCPU,
	.out = STDOUT_FILENO,
	.errors = STDERR_FILENO,
	.log = STDERR_FILENO,
	.bytes_per_finalizer = 10000,
	.should_stop = libgc_never_stop,
	.warn = variables_warn,
};

GC_word GC_gc_no;
int GC_parallel;
int GC_dont_gc;
int GC_find_leak;
int GC_all_interior_pointers = 1;
int GC_finalize_on_demand;
int GC_no_dls;
int GC_dont_expand;
GC_word GC_non_gc_bytes;
GC_word GC_max_retries;
int GC_full_freq = 19;
GC_word GC_free_space_divisor = 3;
char *GC_stackbottom;
GC_oom_func GC_oom_fn = variables_return_null;
GC_abort_func GC_on_abort = variables_before_abort;
GC_push_other_roots_proc GC_push_other_roots = variables_push_no_roots;
GC_on_heap_resize_proc GC_on_heap_resize;
GC_finalizer_notifier_proc GC_finalizer_notifier;

/* GC_mark_and_push() takes any word. */
void *GC_least_plausible_heap_addr = (void *)(4 * KIB);
void *GC_greatest_plausible_heap_addr = (void *)((uintptr_t)1 << 48);

#define GETTER(type, name, place) \
	type GC_get_##name(void)  \
	{                         \
		return (place);   \
	}

GETTER(GC_word, gc_no, GC_gc_no)
GETTER(int, parallel, GC_parallel)
GETTER(int, all_interior_pointers, GC_all_interior_pointers)
GETTER(int, pages_executable, libgc.is_executable)
GETTER(int, suspend_signal, libgc.suspend_signal)
GETTER(int, thr_restart_signal, libgc.restart_signal)

#define ACCESSORS(type, name, place)   \
	void GC_set_##name(type value) \
	{                              \
		(place) = value;       \
	}                              \
	GETTER(type, name, place)

ACCESSORS(int, finalize_on_demand, GC_finalize_on_demand)
ACCESSORS(int, no_dls, GC_no_dls)
ACCESSORS(int, full_freq, GC_full_freq)
ACCESSORS(GC_word, free_space_divisor, GC_free_space_divisor)
ACCESSORS(int, find_leak, GC_find_leak)
ACCESSORS(int, dont_expand, GC_dont_expand)
ACCESSORS(GC_word, non_gc_bytes, GC_non_gc_bytes)
ACCESSORS(GC_word, max_retries, GC_max_retries)
ACCESSORS(GC_word, allocd_bytes_per_finalizer, libgc.bytes_per_finalizer)
ACCESSORS(GC_push_other_roots_proc, push_other_roots, GC_push_other_roots)
ACCESSORS(size_t, min_bytes_allocd, libgc.least_headroom)
ACCESSORS(int, disable_automatic_collection, libgc.collects_only_when_asked)
ACCESSORS(int, force_unmap_on_gcollect, libgc.trims_when_asked)

/* Once one of these has been replaced, no collection is still calling the old one. */
#define LOCKED_ACCESSORS(type, name, place) \
	void GC_set_##name(type value)      \
	{                                   \
		fallow_cells_lock();        \
		(place) = value;            \
		fallow_cells_unlock();      \
	}                                   \
	GETTER(type, name, place)

LOCKED_ACCESSORS(GC_oom_func, oom_fn, GC_oom_fn)
LOCKED_ACCESSORS(GC_abort_func, abort_func, GC_on_abort)
LOCKED_ACCESSORS(GC_on_heap_resize_proc, on_heap_resize, GC_on_heap_resize)
LOCKED_ACCESSORS(GC_finalizer_notifier_proc, finalizer_notifier, GC_finalizer_notifier)
LOCKED_ACCESSORS(GC_warn_proc, warn_proc, libgc.warn)
LOCKED_ACCESSORS(GC_start_callback_proc, start_callback, libgc.on_start)
LOCKED_ACCESSORS(GC_on_collection_event_proc, on_collection_event, libgc.on_event)
LOCKED_ACCESSORS(GC_on_thread_event_proc, on_thread_event, libgc.on_thread_event)
LOCKED_ACCESSORS(GC_await_finalize_proc, await_finalize_proc, libgc.on_due)
LOCKED_ACCESSORS(GC_stop_func, stop_func, libgc.should_stop)
LOCKED_ACCESSORS(GC_toggleref_func, toggleref_func, libgc.judge_toggle)
LOCKED_ACCESSORS(libgc_corrector *, sp_corrector, libgc.corrector)

/* These tune parts of libgc that have no counterpart here, and are only remembered. */
int GC_java_finalization = 1;
int GC_dont_precollect;
int GC_use_entire_heap;
unsigned long GC_time_limit = GC_TIME_UNLIMITED;

static struct {
	int rate;
	int prior_attempts;
	int manual_tracking;
	unsigned long time_limit_ns;
} ignored = { .rate = 10, .prior_attempts = 1 };

ACCESSORS(int, java_finalization, GC_java_finalization)
ACCESSORS(int, dont_precollect, GC_dont_precollect)
ACCESSORS(unsigned long, time_limit, GC_time_limit)
ACCESSORS(int, rate, ignored.rate)
ACCESSORS(int, max_prior_attempts, ignored.prior_attempts)
ACCESSORS(int, manual_vdb_allowed, ignored.manual_tracking)

void GC_set_time_limit_tv(struct GC_timeval_s limit)
{
	GC_time_limit = limit.tv_ms;
	ignored.time_limit_ns = limit.tv_nsec;
}

struct GC_timeval_s GC_get_time_limit_tv(void)
{
	return (struct GC_timeval_s){ GC_time_limit, ignored.time_limit_ns };
}

void GC_set_markers_count(unsigned int count)
{
	libgc.markers = count;
}

void GC_set_all_interior_pointers(int value)
{
	GC_all_interior_pointers = value != 0;
	libgc.padding = value != 0;
}

/* What has once been executable stays so. */
void GC_set_pages_executable(int is_on)
{
	fallow_cells_lock();
	libgc.is_executable = is_on != 0;
	if (is_on && libgc.is_started)
		fallow_cells_allow_code();
	fallow_cells_unlock();
}

void GC_set_max_heap_size(GC_word limit)
{
	fallow_cells_lock();
	libgc.limit = limit;
	if (libgc.is_started)
		fallow_cells_set_limit(limit ? limit : SIZE_MAX);
	fallow_cells_unlock();
}

void GC_set_suspend_signal(int number)
{
	if (!libgc.is_started)
		libgc.suspend_signal = number;
}

/* This signal is never sent. */
void GC_set_thr_restart_signal(int number)
{
	if (!libgc.is_started)
		libgc.restart_signal = number;
}
