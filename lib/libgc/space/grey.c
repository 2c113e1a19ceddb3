/* SPDX-License-Identifier: MIT */
/* The lists are not from malloc, in which a thread may have been suspended. */
#include "libgc/space/grey.h"

#include <stdlib.h>
#include <string.h>

#include "base/data/table.h"
#include "base/kernel/sys.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "gc/background.h"
#include "libgc/space/mark.h"
#include "libgc/space/suspend.h"

/* What does not fit is treated as a tracer's overflow is. */
#define ENTRIES_MAX (4 * GC_STACK_ENTRIES)

#define SLICE_ENTRIES 2048
#define SLICE_PAGES (64 * KIB)
#define TAKEN_MAX 256

/* For a thread that waits for another's slice. */
#define NAP (50 * MICROSECOND)

#define STRESS_ENTRIES 32
#define STRESS_SLEEPS_ONE_IN 4

static struct lock grey_lock = LOCK_INITIALIZER(RANK_MARKING);

static struct {
	struct span entries; /* a mapping, as is the next */
	size_t entry_count;
	struct span runs;
	size_t run_count;
	size_t slices;	/* under way */
	uint64_t turns; /* slices begun */
	_Atomic enum grey_state state;
	_Atomic uint64_t time;

	struct gc_background background;
	size_t threads;
	struct gc_tracer *tracers[GC_MARKERS_MAX];
	uint64_t tracers_in_use; /* a bit for each */
} grey;

static uintptr_t *grey_entries(void)
{
	return (uintptr_t *)grey.entries.start;
}

static struct span *grey_runs(void)
{
	return (struct span *)grey.runs.start;
}

static void grey_acquire(void)
{
	fork_notice();
	lock_acquire(&grey_lock);
}

static void grey_release(void)
{
	if (grey.state != GREY_LOST)
		grey.state =
			grey.entry_count || grey.run_count || grey.slices ? GREY_BUSY : GREY_EMPTY;
	lock_release(&grey_lock);
}

enum grey_state grey_state(void)
{
	fork_notice();
	return grey.state;
}

uint64_t grey_time(void)
{
	return relaxed_load(&grey.time);
}

static void grey_give(struct gc_tracer *tracer)
{
	const size_t count = size_min(gc_tracer_depth(tracer), ENTRIES_MAX - grey.entry_count);

	lock_assert_held(&grey_lock);
	tracer->top -= count;
	memcpy(grey_entries() + grey.entry_count, tracer->top, count * WORD);
	grey.entry_count += count;
	mark_overflow_stack(tracer);
}

void grey_add_stack(void)
{
	grey_acquire();
	grey_give(cells.tracer);
	grey_release();
}

void grey_add_pages(struct span pages)
{
	grey_acquire();
	if ((grey.run_count + 1) * sizeof(pages) > grey.runs.size &&
	    sys_resize(&grey.runs, 2 * grey.runs.size + SLICE_PAGES))
		grey.state = GREY_LOST;
	else
		grey_runs()[grey.run_count++] = pages;
	grey_release();
}

/* The oldest entry stays, since it tends to lead to the most work, and another thread may want some. */
static void grey_take_entries(struct gc_tracer *tracer)
{
	const size_t count = size_min(grey.entry_count - (grey.entry_count > 1), TAKEN_MAX);

	grey.entry_count -= count;
	memcpy(tracer->stack, grey_entries() + grey.entry_count, count * WORD);
	tracer->top = tracer->stack + count;
}

static struct span grey_take_pages(void)
{
	struct span *run = &grey_runs()[grey.run_count - 1];
	const struct span pages = { run->start, size_min(run->size, SLICE_PAGES) };

	*run = span_between(span_end(pages), span_end(*run));
	grey.run_count -= !run->size;
	return pages;
}

/* Under FALLOW_STRESS a slice is short, and a background marker may sleep with its entries. */
static size_t grey_budget(const struct gc_tracer *tracer, uint64_t turn)
{
	const uint64_t random = table_mix(turn + settings.stress);

	if (!settings.stress)
		return SLICE_ENTRIES;
	if (tracer != cells.tracer && !(random / STRESS_ENTRIES % STRESS_SLEEPS_ONE_IN))
		clock_sleep(MICROSECOND);
	return 1 + random % STRESS_ENTRIES;
}

/* Runs a slice, without the lock meanwhile. Returns false if there was nothing to take. */
static bool grey_run_slice(struct gc_tracer *tracer)
{
	const uint64_t began_at = clock_now(), turn = grey.turns++;
	struct span pages = { 0 };

	if (grey.state == GREY_LOST || (!grey.entry_count && !grey.run_count))
		return false;
	if (grey.entry_count)
		grey_take_entries(tracer);
	else
		pages = grey_take_pages();
	grey.slices++;
	grey_release();
	mark_beside_program(tracer, pages, grey_budget(tracer, turn));
	relaxed_add(&grey.time, clock_now() - began_at);
	grey_acquire();
	grey_give(tracer);
	/* A fork from a signal handler resets the count. */
	grey.slices -= grey.slices > 0;
	return true;
}

/* Returns whether another thread's slice was under way, which may have left more to take. */
static bool grey_await_others(void)
{
	if (!grey.slices || grey.state == GREY_LOST)
		return false;
	grey_release();
	clock_sleep(NAP);
	grey_acquire();
	return true;
}

void grey_assist(uint64_t deadline)
{
	cells_assert_locked();
	grey_acquire();
	while ((grey_run_slice(cells.tracer) || (deadline == NEVER && grey_await_others())) &&
	       clock_now() < deadline)
		;
	grey_release();
}

static bool grey_run_in_background(UNUSED struct gc_background *background)
{
	unsigned int index;
	bool goes_on;

	grey_acquire();
	index = (unsigned int)__builtin_ctzl(~grey.tracers_in_use);
	ASSERT(index < grey.threads);
	grey.tracers_in_use ^= UINT64_C(1) << index;
	goes_on = grey_run_slice(grey.tracers[index]) || grey_await_others();
	grey.tracers_in_use ^= UINT64_C(1) << index;
	grey_release();
	return goes_on;
}

static void grey_recover(UNUSED struct gc_background *background)
{
	if (lock_break(&grey_lock) || grey.slices)
		grey.state = GREY_LOST;
	grey.slices = grey.tracers_in_use = 0;
}

/* Starting a marker may need a lock of the C library's that a suspended thread holds. */
void grey_start_markers(void)
{
	if (!grey.background.present && !suspend_is_in_force())
		gc_background_start(&grey.background, grey.threads);
}

void grey_stop_markers(void)
{
	gc_background_stop(&grey.background);
}

bool grey_open(size_t threads)
{
	if (sys_resize(&grey.entries, ENTRIES_MAX * WORD))
		return false;
	grey.background.slice = grey_run_in_background;
	grey.background.recover = grey_recover;
	grey.state = GREY_EMPTY;
	grey.time = 0;
	for (grey.threads = 0; grey.threads < threads; grey.threads++) {
		struct gc_tracer **tracer = &grey.tracers[grey.threads];

		if (!*tracer && !(*tracer = mark_create_tracer()))
			break;
		(*tracer)->top = (*tracer)->stack;
	}
	return true;
}

void grey_close(void)
{
	grey_stop_markers();
	sys_unmap(grey.entries);
	if (grey.runs.size)
		sys_unmap(grey.runs);
	grey.entries = grey.runs = (struct span){ 0 };
	grey.entry_count = grey.run_count = 0;
}
