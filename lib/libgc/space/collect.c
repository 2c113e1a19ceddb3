/* SPDX-License-Identifier: MIT */
/*
 * The phases of a collection of cells. Threads are stopped only while what they can reach is marked. They may be
 * stopped anywhere at all, so in that time nothing may be allocated or freed, and no lock taken.
 */
#include "libgc/space/collect.h"

#include <errno.h>
#include <link.h>
#include <string.h>

#include "base/kernel/geometry.h"
#include "base/probe.h"
#include "base/settings.h"
#include "libgc/space/attach.h"
#include "libgc/space/batch.h"
#include "libgc/space/debt.h"
#include "libgc/space/finalizers.h"
#include "libgc/space/links.h"
#include "libgc/space/lock.h"
#include "libgc/space/premark.h"
#include "libgc/space/retrace.h"
#include "libgc/space/samples.h"
#include "libgc/space/sizing.h"
#include "libgc/space/stacks.h"
#include "libgc/space/statics.h"
#include "libgc/space/suspend.h"
#include "libgc/space/sweep.h"
#include "region/purge.h"
#include "service/service.h"

/* A thread is worth waking for about this much marking. */
#define WORK_PER_MARKER (300 * MICROSECOND)

#define STACK_WIPED (8 * KIB)

/* The collection under way, or the last. */
static struct {
	struct sizing_report report;
	cells_stop_function *should_stop;
	bool needs_room;
	bool is_resumed; /* it builds on earlier tries */
	bool is_complete;
	bool has_shrunk;
	uint64_t paused_at; /* earlier than the next, if premarking had to be finished */
	uint64_t started_at;
	size_t written_pages;
	struct premark_bill premarking;
} collection;

/* So far, with what was done beside the program. */
static uint64_t collect_cost(void)
{
	return clock_now() - collection.started_at + collection.premarking.time;
}

/* A callback that reads marks and changes them may take one to mean that it has been there in this pause. */
static bool collect_marks_may_last(void)
{
	return !cells.client_reads_marks || !cells.client_changes_marks;
}

static bool collect_rescan_written(struct span pages, UNUSED void *unused)
{
	collection.written_pages += pages.size / geometry_page();
	mark_rescan_pages(pages);
	return true;
}

/* An opaque kind's callback may read more than its cell, so tracking does not show when it must run again. */
static void collect_mark_from_old(enum fallow_collection kind)
{
	if (kind != FALLOW_COLLECT_YOUNG && !collection.is_resumed) {
		gc_for_each_block(block, &cells.blocks)
			mark_rescan_later(block, meta_of(block)->rooted);
		return;
	}
	gc_written_scan(&cells.written, collect_rescan_written, NULL);
	gc_for_each_block(block, &cells.blocks) {
		const struct block_meta *meta = meta_of(block);
		const uint64_t marked = collection.is_resumed ? meta->slabs : meta->has_old;

		mark_rescan_slabs(meta, block->is_tracked ? marked & meta->opaque : marked);
	}
}

static void collect_keep_caches(void)
{
	mutator_for_each(mutator) {
		for (size_t i = 0; i < cells.kind_count * CELL_CLASSES; i++) {
			void **cell = mutator->cache.lists[i / CELL_CLASSES][i % CELL_CLASSES];

			for (; cell; cell = *cell)
				mark_keep(cell);
		}
	}
}

static bool collect_scan_roots(struct gc_cycle *cycle, UNUSED size_t budget)
{
	collect_keep_caches();
	collect_mark_from_old(cycle->kind);
	/* Before the stacks, since a runtime with fibers may only now say where those end. */
	cells.client->mark_roots();
	/* Stacks count twice, as the pointers in the heap do. */
	collection.report.root_bytes = statics_mark() + 2 * stacks_mark();
	finalizers_mark_data(cycle->kind);
	return true;
}

static bool collect_process_weak(struct gc_cycle *cycle, UNUSED size_t budget)
{
	struct sizing_report *report = &collection.report;
	const uint64_t started_at = clock_now();

	finalizers_keep_due(&report->resurrected);
	links_clear(LINK_SHORT, cycle->kind);
	report->finalizers = finalizers_find_due(cycle->kind, &report->resurrected);
	finalizers_disclaim();
	links_clear(LINK_LONG, cycle->kind);
	links_forget_dead(cycle->kind);
	if (samples_exist)
		samples_drop_dead();
	report->unshared_cost = clock_now() - started_at;
	cells.client->notify(CELLS_SWEEPING);
	report->occupied_before = meta_occupied();
	return true;
}

/* Tracking may begin while threads run, since they can store only old cells until the lock is released. */
static bool collect_sweep(struct gc_cycle *cycle, size_t budget)
{
	struct sizing_report *report = &collection.report;
	struct sizing_plan plan;
	uint64_t cost;

	for (struct gc_block *block; (block = gc_cycle_next_unswept(cycle, &budget));)
		cell_sweep_block(block, &report->counts);
	if (cycle->unswept)
		return false;
	report->cost = collect_cost();
	report->allocated_meanwhile = collection.premarking.allocated;
	plan = sizing_learn(report);
	premark_review(&collection.premarking);
	cells.may_be_young = plan.wants_tracking && !collection.needs_room &&
			     collect_marks_may_last() &&
			     gc_written_track(&cells.written, cell_sweep_is_worth_tracking);
	if (!cells.may_be_young)
		gc_written_forget_all(&cells.written);
	cell_sweep_reopen(plan.has_shrunk);
	collection.has_shrunk = plan.has_shrunk;
	cost = collect_cost() + (collection.written_pages + collection.premarking.written_pages) *
					GC_WRITE_FAULT_COST;
	sizing_conclude(cycle->kind, cost);
	debt_conclude(cycle->kind, report->finalizers, cost);
	cells.client->notify(CELLS_SWEPT);
	return true;
}

static const struct gc_collector collector = { {
	[GC_PHASE_ROOTS] = collect_scan_roots,
	[GC_PHASE_MARKING] = gc_cycle_mark,
	[GC_PHASE_WEAK] = collect_process_weak,
	[GC_PHASE_SWEEPING] = collect_sweep,
} };

/* Runs with the loader's list of libraries locked, so that no stopped thread can be changing it. */
static int collect_while_stopped(UNUSED struct dl_phdr_info *unused, UNUSED size_t unused_size,
				 void *data)
{
	struct gc_cycle *cycle = data;

	cells.client->notify(CELLS_STOPPING);
	fallow_cells_stop_threads();
	cells.client->notify(CELLS_STOPPED);
	cells.client->notify(CELLS_MARKING);
	gc_cycle_advance(cycle, GC_UNBOUNDED);
	collection.is_complete = mark_run(cycle);
	cells.has_given_up = !collection.is_complete;
	if (settings.verify && collection.is_complete && collection.is_resumed &&
	    cycle->kind != FALLOW_COLLECT_YOUNG)
		cell_retrace_check_marks();
	if (collection.is_complete)
		cells.client->notify(CELLS_MARKED);
	cells.client->notify(CELLS_RESUMING);
	fallow_cells_resume_threads();
	cells.client->notify(CELLS_RESUMED);
	return 1;
}

static void collect_mark(struct gc_cycle *cycle)
{
	/* Starting a marker may need a lock of the C library's that a suspended thread holds. */
	const size_t useful =
		suspend_is_in_force() ? 1 : sizing_expected_work(cycle->kind) / WORK_PER_MARKER + 1;
	const uint64_t allowance = cells.is_premarking ? premark_allowance() : NEVER;

	mark_open(gc_markers_available(cells.policy.markers, useful),
		  (struct mark_limits){ collection.should_stop,
					allowance == NEVER ? NEVER : clock_now() + allowance });
	if (cycle->kind != FALLOW_COLLECT_YOUNG && !collection.is_resumed)
		cell_sweep_whiten();
	dl_iterate_phdr(collect_while_stopped, cycle);
	mark_close();
}

static void *collect_run_cycle(void *data)
{
	struct gc_cycle *cycle = data;
	struct gc_outcome outcome = { .started_at = collection.paused_at };

	collection.started_at = clock_now();
	cells_await_builders();
	attach_empty_cache(mutator_current());
	collection.is_resumed = premark_resume();
	/* The client may have changed marks, on hearing of this collection. */
	if (collection.is_resumed)
		collection.report.kind = cells.premarked_kind;
	else if (!gc_written_is_sound(&cells.written) || !cells.may_be_young)
		collection.report.kind = FALLOW_COLLECT_FULL;
	outcome.kind = collection.report.kind;
	PROBE2(collection_begin, &cells, (int)outcome.kind);
	gc_cycle_begin(cycle, &collector, outcome.kind, cells.tracer);
	collect_mark(cycle);
	cells.has_given_up = false;
	if (collection.is_complete) {
		collection.premarking = premark_end(clock_now() - collection.started_at);
	} else if (cells.is_premarking) {
		gc_cycle_suspend(cycle);
		premark_go_on(outcome.kind, collection.started_at);
	} else {
		gc_cycle_abandon(cycle);
		cells.may_be_young = false;
	}
	while (cycle->phase != GC_PHASE_IDLE)
		gc_cycle_advance(cycle, GC_UNBOUNDED);
	outcome.pause = clock_now() - outcome.started_at;
	PROBE3(collection_end, &cells, (int)outcome.kind, outcome.pause);
	if (collection.is_complete) {
		cells.stats.kind = outcome.kind;
		gc_pacer_count(&cells.pacer, &outcome);
	} else {
		gc_pacer_count_pause(&cells.pacer, outcome.pause);
	}
	return NULL;
}

void fallow_cells_check(void)
{
	size_t used = 0;

	gc_assert_phase(&cells.cycle, GC_PHASE_IDLE);
	if (cells.is_premarking)
		return;
	gc_blocks_check(&cells.blocks, 0);
	gc_pacer_check(&cells.pacer);
	gc_written_check(&cells.written);
	gc_world_check(&cells.world);
	gc_for_each_block(block, &cells.blocks) {
		meta_check(block);
		used += block->live;
	}
	REQUIRE(used == cells.stats.used);
	batch_check();
	finalizers_check();
	links_check();
}

/* The addresses that marking has left on the stack would turn up in the gaps of later frames. */
static NOINLINE void collect_wipe_stack(void)
{
	char dead[STACK_WIPED];

	explicit_bzero(dead, sizeof(dead));
}

/* A collection that has been asked for. */
struct order {
	enum fallow_collection kind;
	cells_stop_function *should_stop;
	bool needs_room;
	bool is_overdue; /* any premarking must be finished now */
};

/* Returns false if it was abandoned, or was a try that has given up. */
static bool collect_run(struct order order)
{
	const int saved_errno = errno;
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	cells.is_collecting = true;
	collection = (typeof(collection)){ { .kind = order.kind },
					   order.should_stop,
					   .needs_room = order.needs_room,
					   .paused_at = clock_now() };
	if (order.is_overdue && cells.is_premarking)
		premark_hurry();
	if (!order.should_stop || !order.should_stop()) {
		cells.client->notify(CELLS_BEGIN);
		mutator_call_spilled(collect_run_cycle, &cells.cycle);
		if (settings.verify)
			fallow_cells_check();
		collect_wipe_stack();
	}
	if (collection.is_complete)
		cells.client->notify(CELLS_END);
	cells.is_collecting = false;
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
	return collection.is_complete;
}

/* What premarking has marked may have died since. */
static bool collect_run_full(cells_stop_function *should_stop, bool needs_room)
{
	premark_abandon();
	return collect_run(
		(struct order){ FALLOW_COLLECT_FULL, should_stop, .needs_room = needs_room });
}

static bool collect_is_allowed(void)
{
	cells_assert_locked();
	if (cells.is_collecting)
		return false;
	cells.policy = cells.client->policy();
	cells.policy.may_premark &= collect_marks_may_last() && !cells.policy.should_stop;
	if (!cells.policy.may_premark)
		premark_abandon();
	return cells.policy.may_collect;
}

static bool collect_is_allowed_unasked(void)
{
	return collect_is_allowed() && cells.policy.may_collect_unasked;
}

bool collect_run_unasked(void)
{
	if (!collect_is_allowed_unasked())
		return false;

	if (collect_run((struct order){ sizing_choose(), cells.policy.should_stop,
					.is_overdue = true }))
		return true;
	sizing_put_off();
	return false;
}

bool collect_begin_premarking(void)
{
	if (!collect_is_allowed_unasked() || !premark_prepare())
		return false;
	collect_run((struct order){ .kind = sizing_choose() });
	return true;
}

/* Returns whether premarking goes on, and may. */
static bool collect_advance(bool is_idle)
{
	enum premark_need need;

	if (!collect_is_allowed_unasked()) {
		/* It keeps the large cells that the program frees. */
		if (!cells.is_collecting && premark_is_overdue())
			premark_abandon();
		return false;
	}
	need = cells.is_premarking ? premark_step(is_idle) : PREMARK_NEEDS_NOTHING;
	if (need != PREMARK_NEEDS_NOTHING)
		collect_run((struct order){ cells.premarked_kind,
					    .is_overdue = need == PREMARK_NEEDS_END });
	return cells.is_premarking;
}

void collect_poll(size_t size)
{
	if (cells.is_premarking)
		collect_advance(false);
	else if (premark_is_due(size))
		collect_begin_premarking();
}

void collect_run_pressed(void)
{
	if (!cells.is_premarking && !(premark_is_needed() && collect_begin_premarking()))
		collect_run_unasked();
}

bool collect_run_for_room(void)
{
	if (!cells.is_collecting)
		premark_abandon();
	return collect_is_allowed() && collect_run_full(NULL, true);
}

bool fallow_cells_advance(void)
{
	bool goes_on;

	fallow_cells_lock();
	goes_on = cells.is_premarking && collect_advance(true);
	fallow_cells_unlock();
	return goes_on;
}

static bool collect_is_marking(void)
{
	return cells.cycle.phase != GC_PHASE_IDLE && cells.cycle.phase <= GC_PHASE_MARKING;
}

bool fallow_cells_is_marked(const void *address)
{
	if (collect_is_marking())
		cells.client_reads_marks = true;
	return fallow_cells_find(address).is_marked;
}

void fallow_cells_set_mark(const void *address, bool is_marked)
{
	struct cell cell;

	if (cells.cycle.phase == GC_PHASE_IDLE)
		premark_abandon();
	else if (collect_is_marking())
		cells.client_changes_marks = true;
	if (cell_examine(address, &cell) != (is_marked ? CELL_WHITE : CELL_MARKED))
		return;
	if (is_marked) {
		mark_keep(address);
	} else if (!cells.kinds[cell.page.kind].is_rooted) {
		__atomic_fetch_or(cell_whites(cell.span.start), cell_bit(cell.span.start),
				  __ATOMIC_RELAXED);
		meta_around(cell.span.start)->has_changed = true;
	}
	/* Marks no longer tell the old cells from the young. */
	if (cells.cycle.phase == GC_PHASE_IDLE)
		cells.may_be_young = false;
}

bool fallow_cells_collect(enum cells_request request, cells_stop_function *should_stop,
			  struct caller caller)
{
	bool has_run, has_shrunk = false;

	fallow_cells_lock();
	if (request == CELLS_IF_DUE) {
		has_run = (sizing_is_due(0) || sizing_is_pressed()) && collect_run_unasked();
	} else {
		has_run = collect_is_allowed() && collect_run_full(should_stop, false);
		has_shrunk = has_run && collection.has_shrunk;
	}
	fallow_cells_unlock();
	purge_poll(caller, true);
	/* Without a thread, nothing would happen until the program allocates again. */
	if (request == CELLS_FULL_AND_TRIM || (has_shrunk && !service_is_at_hand()))
		purge_trim();
	return has_run;
}
