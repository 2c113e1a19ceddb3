/* SPDX-License-Identifier: MIT */
/*
 * Preloaded into a program that uses libgc, this reports its longest pause: from the start of a collection to the
 * last event of it. Fallow also keeps threads waiting outside those events, so there its own figure counts too.
 */
#include <fallow/stats.h>
#include <gc/gc.h>

#include "tools/bench/support/measure.h"

#pragma weak GC_set_on_collection_event
#pragma weak fallow_stats_read

static int64_t started_at, longest;

static void pauses_note(GC_EventType event)
{
	const int64_t now = measure_ns(CLOCK_MONOTONIC);

	if (event == GC_EVENT_START)
		started_at = now;
	if (started_at && now - started_at > longest)
		longest = now - started_at;
	if (event == GC_EVENT_END)
		started_at = 0;
}

__attribute__((constructor)) static void pauses_listen(void)
{
	if (GC_set_on_collection_event)
		GC_set_on_collection_event(pauses_note);
}

__attribute__((destructor)) static void pauses_report(void)
{
	struct fallow_stats stats = { .size = sizeof(stats) };

	if (fallow_stats_read && !fallow_stats_read(&stats) &&
	    (int64_t)stats.longest_pause_ns > longest)
		longest = (int64_t)stats.longest_pause_ns;
	if (longest)
		measure_report("max_pause_ms", (double)longest / 1e6);
}
