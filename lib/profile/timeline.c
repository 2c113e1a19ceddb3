/* SPDX-License-Identifier: MIT */
/* Records moments. When their array is full, every second one is dropped and the period doubles. */
#include "profile/timeline.h"

#include "base/kernel/clock.h"
#include "base/kernel/proc.h"
#include "base/kernel/seccomp.h"
#include "profile/mirror.h"

#define FIRST_PERIOD (10 * MILLISECOND)

struct moment timeline_moment(const struct profile_store *of, const struct counters *counted,
			      uint64_t resident_bytes)
{
	const _Atomic uint64_t *values = counted->values;

	return (struct moment){
		.time = size_excess(clock_now(), of->began_at),
		.live_bytes = (uint64_t)of->live_bytes,
		.resident_bytes = resident_bytes,
		.collections = values[COUNTER_YOUNG_COLLECTIONS] + values[COUNTER_OLD_COLLECTIONS] +
			       values[COUNTER_FULL_COLLECTIONS],
		.pager_bytes = values[COUNTER_PAGER_MOVED_BYTES] +
			       values[COUNTER_PAGER_COPIED_BYTES] +
			       values[COUNTER_PAGER_POPULATED_BYTES],
	};
}

static void timeline_thin(void)
{
	lock_assert_held(&profile_store.lock);
	profile_store.moment_count /= 2;
	profile_store.thinnings++;
	for (size_t i = 0; i < profile_store.moment_count; i++)
		profile_store.moments[i] = profile_store.moments[2 * i];
}

void timeline_poll(void)
{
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
		timeline_moment(&profile_store, &counters, sizes.resident);
	profile_store.moment_count++;
	mirror_update_moments();
	relaxed_store(&profile_store.next_moment_at,
		      clock_now() + (FIRST_PERIOD << profile_store.thinnings));
	lock_release(&profile_store.lock);
}
