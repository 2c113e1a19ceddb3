/* SPDX-License-Identifier: MIT */
/* When the moments fill their array, every other is dropped and they come half as often. */
#include "profile/timeline.h"

#include "base/kernel/clock.h"
#include "base/kernel/proc.h"
#include "base/kernel/seccomp.h"

#define FIRST_PERIOD (10 * MILLISECOND)

static struct moment timeline_measure(const struct profile_store *of,
				      const struct counters *counted, uint64_t resident_bytes,
				      struct fallow_stats *stats)
{
	counters_export(counted, stats);
	return (struct moment){
		.time = size_excess(clock_now(), of->began_at),
		.live_bytes = (uint64_t)of->live_bytes,
		.resident_bytes = resident_bytes,
		.collections =
			stats->young_collections + stats->old_collections + stats->full_collections,
		.pager_bytes = stats->pager_moved_bytes + stats->pager_copied_bytes +
			       stats->pager_populated_bytes,
	};
}

struct moment timeline_moment(const struct profile_store *of, const struct counters *counted,
			      uint64_t resident_bytes)
{
	struct fallow_stats stats;

	return timeline_measure(of, counted, resident_bytes, &stats);
}

static void timeline_thin(void)
{
	profile_store.moment_count /= 2;
	profile_store.thinnings++;
	for (size_t i = 0; i < profile_store.moment_count; i++)
		profile_store.moments[i] = profile_store.moments[2 * i];
}

void timeline_poll(void)
{
	/* Under the archive's lock. The host's stack may have no room for it. */
	static struct fallow_stats stats;
	uint64_t due = relaxed_load(&profile_store.next_moment_at);
	struct proc_sizes sizes = { 0 };

	if (!relaxed_load(&profile_store.interval) || clock_now() < due ||
	    !atomic_compare_exchange_strong(&profile_store.next_moment_at, &due, NEVER))
		return;
	if (!seccomp_has_tightened())
		proc_read_sizes(0, &sizes);
	lock_acquire(&profile_store.lock);
	if (profile_store.moment_count == PROFILE_STORE_MOMENTS)
		timeline_thin();
	profile_store.moments[profile_store.moment_count] =
		timeline_measure(&profile_store, &counters, sizes.resident, &stats);
	profile_store.moment_count++;
	relaxed_store(&profile_store.next_moment_at,
		      clock_now() + (FIRST_PERIOD << profile_store.thinnings));
	lock_release(&profile_store.lock);
}
