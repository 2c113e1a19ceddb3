/* SPDX-License-Identifier: MIT */
/* Counts and checks malloc's blocks, and serves the public statistics. No fast path counts. */
#include "malloc/census.h"

#include <string.h>

#include <fallow/malloc.h>
#include <fallow/stats.h>

#include "base/counters.h"
#include "base/sized.h"
#include "base/threads/fork.h"
#include "malloc/arena.h"
#include "malloc/large.h"
#include "malloc/threads.h"
#include "region/survey.h"
#include "uffd/pager.h"

void fallow_census_take(struct census *census)
{
	size_t taken_bytes, cached_bytes = 0;

	fork_notice();
	threads_visit_caches(cache_return_remote);
	*census = (struct census){ 0 };
	taken_bytes = large_bytes();
	for (size_t class = CLASS_FIRST; class < CLASS_END; class ++) {
		struct arena_usage usage = { 0 };

		if (class < CLASS_SLAB_END)
			usage = arenas_usage(class);
		census->classes[class].in_slabs = usage.free_blocks;
		census->classes[class].cached = threads_cached_blocks(class);
		cached_bytes += census->classes[class].cached * class_size(class);
		taken_bytes += usage.taken_blocks * class_size(class);
	}
	census->live_bytes = size_excess(taken_bytes, cached_bytes);
}

int fallow_stats_read(struct fallow_stats *stats)
{
	struct fallow_stats found;
	struct survey_usage usage;
	struct census census;
	const char *reason;

	fallow_census_take(&census);
	usage = survey_usage();
	found = (struct fallow_stats){
		.size = sizeof(found),
		.live_bytes = census.live_bytes,
		.used_bytes = usage.used,
		.peak_used_bytes = usage.peak_used,
		.idle_bytes = usage.idle,
		.reserved_bytes = usage.reserved,
	};
	counters_export(&counters, &found);
	found.pager_mode = pager_mode(&reason);
	strncpy(found.pager_reason, reason, sizeof(found.pager_reason) - 1);
	return sized_copy_out(stats ? &stats->size : NULL, &found.size);
}

void fallow_malloc_check(void)
{
	fork_notice();
	threads_visit_caches(cache_check);
	arenas_check();
	survey_check();
}
