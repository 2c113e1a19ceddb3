/* SPDX-License-Identifier: MIT */
/*
 * A collection of cells. Threads are stopped only while what they can reach is marked, and then
 * anywhere at all, so in that time nothing may be allocated or freed and no lock taken.
 */
#include "heap/cells/cycle.h"

#include <errno.h>
#include <link.h>
#include <string.h>

#include "base/probe.h"
#include "heap/cells/burden.h"
#include "heap/cells/disclaim.h"
#include "heap/cells/finalizers.h"
#include "heap/cells/links.h"
#include "heap/cells/mark.h"
#include "heap/cells/mutator.h"
#include "heap/cells/pace.h"
#include "heap/cells/samples.h"
#include "heap/cells/stacks.h"
#include "heap/cells/statics.h"
#include "heap/cells/suspend.h"
#include "heap/cells/written.h"
#include "heap/collect.h"
#include "heap/dirty.h"
#include "heap/workers.h"
#include "region/purge.h"
#include "service/service.h"

/* A thread is worth waking for about this much marking. */
#define WORK_PER_MARKER (300 * MICROSECOND)
#define STACK_WIPED (8 * KIB)

struct cycle {
	enum fallow_collection kind;
	cells_objection *objects;
	bool needs_room;
	bool is_complete;
	bool has_shrunk;
	struct finalizers_census finalizers;
	struct mark_tally reprieved;
	uint64_t unshared_cost;
	size_t root_bytes;
	size_t written_pages;
};

static void cycle_mark_old(struct cycle *cycle)
{
	if (cycle->kind == FALLOW_COLLECT_YOUNG) {
		cycle->written_pages = written_rescan();
		return;
	}
	heap_for_each_tract(tract, cells.heap)
		mark_rescan_blocks(plot_of(tract), plot_of(tract)->rooted);
}

/* Runs with the loader's list of libraries locked, which no stopped thread can then be changing. */
static int cycle_mark_reachable(struct dl_phdr_info *unused, size_t unused_size, void *data)
{
	struct cycle *cycle = data;

	(void)unused;
	(void)unused_size;
	cells.client->hear(CELLS_STOPPING);
	fallow_cells_stop_threads();
	cells.client->hear(CELLS_STOPPED);
	cells.client->hear(CELLS_MARKING);
	mutators_keep_caches();
	cycle_mark_old(cycle);
	/* First, since a runtime with fibers may only now say where its threads' stacks end. */
	cells.client->mark_roots();
	/* Stacks count twice, as the pointers in the heap do. */
	cycle->root_bytes = statics_mark() + 2 * stacks_mark();
	finalizers_mark_data(cycle->kind);
	cycle->is_complete = mark_finish();
	if (cycle->is_complete)
		cells.client->hear(CELLS_MARKED);
	cells.client->hear(CELLS_RESUMING);
	fallow_cells_resume_threads();
	cells.client->hear(CELLS_RESUMED);
	return 1;
}

static void cycle_mark(struct cycle *cycle)
{
	/* Starting a marker may need a lock of the C library's that a suspended thread holds. */
	const size_t useful =
		suspend_is_in_force() ? 1 : pace_expected_work(cycle->kind) / WORK_PER_MARKER + 1;

	mark_open(workers_available(cells.policy.markers, useful), cycle->objects);
	if (cycle->kind != FALLOW_COLLECT_YOUNG)
		settle_whiten();
	dl_iterate_phdr(cycle_mark_reachable, cycle);
	mark_close();
}

static void cycle_attend_dead(struct cycle *cycle)
{
	const uint64_t started_at = clock_now();

	finalizers_keep_due(&cycle->reprieved);
	disclaim_keep_contents(&cycle->reprieved);
	links_clear(LINK_SHORT, cycle->kind);
	cycle->finalizers = finalizers_find_due(cycle->kind, &cycle->reprieved);
	disclaim_dead();
	links_clear(LINK_LONG, cycle->kind);
	links_forget_dead(cycle->kind);
	if (sampler_is_on())
		samples_drop_dead();
	cycle->unshared_cost = clock_now() - started_at;
}

static void cycle_sweep(struct cycle *cycle, uint64_t started_at)
{
	struct pace_lesson lesson = { .kind = cycle->kind,
				      .reprieved = cycle->reprieved,
				      .finalizers = cycle->finalizers,
				      .unshared_cost = cycle->unshared_cost,
				      .occupied_before = plots_occupied(),
				      .root_bytes = cycle->root_bytes };
	struct pace_advice advice;
	uint64_t cost;
	bool is_tracking;

	lesson.census = settle_count();
	lesson.cost = clock_now() - started_at;
	advice = pace_learn(&lesson);
	is_tracking = written_track(advice.wants_tracking && !cycle->needs_room);
	settle_reopen(advice.has_shrunk);
	cycle->has_shrunk = advice.has_shrunk;
	cost = clock_now() - started_at + cycle->written_pages * DIRTY_FAULT_COST;
	pace_conclude(cycle->kind, cost, is_tracking);
	burden_conclude(cycle->kind, cycle->finalizers, cost);
}

static void *cycle_run_parked(void *data)
{
	struct cycle *cycle = data;
	struct collection_outcome outcome = { .started_at = clock_now() };

	cells_await_builders();
	mutator_empty_cache(mutator_current());
	/* The client may have changed marks, on hearing of this collection. */
	if (!dirty_check_tracker(cells.heap) || !pace_allows_young())
		cycle->kind = FALLOW_COLLECT_FULL;
	PROBE2(collection_begin, cells.heap, (int)cycle->kind);
	cycle_mark(cycle);
	if (!cycle->is_complete) {
		pace_demand_full();
		PROBE3(collection_end, cells.heap, (int)cycle->kind,
		       clock_now() - outcome.started_at);
		return NULL;
	}
	cycle_attend_dead(cycle);
	cells.client->hear(CELLS_SWEEPING);
	cycle_sweep(cycle, outcome.started_at);
	cells.client->hear(CELLS_SWEPT);

	outcome.kind = cells.figures.kind = cycle->kind;
	outcome.pause = cells.figures.pause = clock_now() - outcome.started_at;
	cells.figures.full_pauses += cycle->kind == FALLOW_COLLECT_FULL ? outcome.pause : 0;
	PROBE3(collection_end, cells.heap, (int)outcome.kind, outcome.pause);
	collect_count(cells.heap, &outcome);
	return NULL;
}

/* The addresses that marking has left on the stack would turn up in the gaps of later frames. */
static NOINLINE void cycle_wipe_stack(void)
{
	char dead[STACK_WIPED];

	explicit_bzero(dead, sizeof(dead));
}

/* Returns false if it was abandoned. */
static bool cycle_run(struct cycle *cycle)
{
	const int saved_errno = errno;
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	cells.phase = CELLS_ANNOUNCING;
	if (!cycle->objects || !cycle->objects()) {
		cells.client->hear(CELLS_BEGIN);
		cells.phase = CELLS_COLLECTING;
		mutator_call_parked(cycle_run_parked, cycle);
		cycle_wipe_stack();
		cells.phase = CELLS_ANNOUNCING;
	}
	if (cycle->is_complete)
		cells.client->hear(CELLS_END);
	cells.phase = CELLS_IDLE;
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
	return cycle->is_complete;
}

static bool cycle_is_allowed(void)
{
	if (cells.phase != CELLS_IDLE)
		return false;
	cells.policy = cells.client->policy();
	return cells.policy.may_collect;
}

bool cycle_run_unasked(void)
{
	if (!cycle_is_allowed() || !cells.policy.may_collect_unasked)
		return false;
	if (cycle_run(&(struct cycle){ .kind = pace_choose(), .objects = cells.policy.objects }))
		return true;
	pace_put_off();
	return false;
}

bool cycle_run_for_room(void)
{
	return cycle_is_allowed() &&
	       cycle_run(&(struct cycle){ .kind = FALLOW_COLLECT_FULL, .needs_room = true });
}

bool fallow_cells_collect(enum cells_request request, cells_objection *objects,
			  struct caller caller)
{
	struct cycle cycle = { .kind = FALLOW_COLLECT_FULL, .objects = objects };
	bool has_run;

	fallow_cells_lock();
	if (request == CELLS_IF_DUE)
		has_run = (pace_is_due(0) || pace_is_pressed()) && cycle_run_unasked();
	else
		has_run = cycle_is_allowed() && cycle_run(&cycle);
	fallow_cells_unlock();
	purge_poll(caller, true);
	/* Without a thread, nothing would happen until the program allocates again. */
	if (request == CELLS_FULL_AND_TRIM || (cycle.has_shrunk && !service_is_at_hand()))
		purge_trim();
	return has_run;
}
