// SPDX-License-Identifier: MIT
/* Listeners run in pauses, or just before them with the world's lock held, so one at a time. */
#include "tools/bench/latency/pauses.h"

#include <fallow/events.h>

#include "tools/bench/heap/collector/collector.h"
#include "tools/bench/support/measure.h"

struct stopwatch {
	clockid_t clock;
	int64_t began_at;
	int64_t last;
	int64_t longest;
};

static struct stopwatch watches[] = { { .clock = CLOCK_MONOTONIC },
				      { .clock = CLOCK_THREAD_CPUTIME_ID } };
static size_t old_collections, old_collections_begun;
static enum fallow_phase phase;
static bool continues_pause;

#define for_each_watch(watch) \
	for (struct stopwatch *watch = watches; (watch) < watches + 2; (watch)++)

static void pauses_begin(void *data)
{
	(void)data;
	for_each_watch(watch) watch->began_at = measure_ns(watch->clock);
}

static void pauses_note_phase(enum fallow_phase next, void *data)
{
	(void)data;
	old_collections_begun += next == FALLOW_PHASE_MARKING;
	old_collections += phase == FALLOW_PHASE_MARKING && next > FALLOW_PHASE_MARKING;
	phase = next;
}

/* A concurrent cycle's old collections each follow a young one, in the same pause. */
static void pauses_note_kind(enum fallow_collection kind, void *data)
{
	const bool is_old = kind != FALLOW_COLLECT_YOUNG;

	(void)data;
	continues_pause = is_old && phase != FALLOW_PHASE_IDLE;
	old_collections_begun += is_old && !continues_pause;
	old_collections += is_old && !continues_pause;
}

static void pauses_end(enum fallow_collection kind, void *data)
{
	(void)kind;
	(void)data;
	for_each_watch(watch)
	{
		watch->last = measure_ns(watch->clock) - watch->began_at +
			      (continues_pause ? watch->last : 0);
		watch->longest = watch->last > watch->longest ? watch->last : watch->longest;
	}
}

void pauses_listen(void)
{
	static const struct fallow_listener listener = { .size = sizeof(listener),
							 .pause_began = pauses_begin,
							 .phase_began = pauses_note_phase,
							 .collection_began = pauses_note_kind,
							 .collection_ended = pauses_end };
	struct fallow_error error;

	if (fallow_listener_add(collector.thread, &listener, &error))
		workload_fail("%s", error.message);
}

bool pauses_have_seen_steady_state(void)
{
	return old_collections_begun >= 2;
}

void pauses_restart(void)
{
	for_each_watch(watch) watch->longest = 0;
	old_collections = 0;
}

void pauses_report(void)
{
	measure_report("max_pause_ms", (double)watches[0].longest / 1e6);
	measure_report("max_pause_cpu_ms", (double)watches[1].longest / 1e6);
	measure_report("old_collections", (double)old_collections);
}
