/* SPDX-License-Identifier: MIT */
/* The nearer the limit, the more often it looks. */
#include "cold/pressure.h"

#include "base/counters.h"
#include "base/kernel/cgroup.h"
#include "base/kernel/clock.h"
#include "region/adoption.h"

#define MARGIN_SHARE 16
#define MARGIN_MAX (256 * MIB)
#define CRITICAL_MARGIN (6 * MIB)

/* A limit may be set, or the process moved, at any time. */
#define FIND_EVERY SECOND

#define LOOK_EVERY_BYTES MIB
#define LOOK_SOON MILLISECOND

/* Each further so much room lets it wait four times as long. */
#define ROOM_STEPS 3
#define FIRST_STEP (8 * MIB)

static struct {
	struct cgroup cgroup;
	enum cold_pressure level;
	size_t heap_size;
	uint64_t next_find;
	uint64_t next_look;
	uint64_t traffic; /* at the last look */
} pressure;

void cold_pressure_note_heap(size_t size)
{
	pressure.heap_size = size;
}

static void cold_pressure_look(uint64_t now)
{
	const size_t margin = size_clamp(pressure.heap_size / MARGIN_SHARE,
					 ADOPTION_ROOM_MAX + 2 * MIB, MARGIN_MAX);

	if (now >= pressure.next_find) {
		cgroup_find(&pressure.cgroup);
		pressure.next_find = now + FIND_EVERY;
	}
	pressure.level = COLD_PRESSURE_NONE;
	pressure.next_look = pressure.next_find;
	if (!pressure.cgroup.files)
		return;
	for (unsigned int steps = ROOM_STEPS; steps; steps--) {
		pressure.next_look = now + (LOOK_SOON << 2 * steps);
		if (cgroup_has_room(&pressure.cgroup, margin + (FIRST_STEP << 2 * (steps - 1))))
			return;
	}
	pressure.next_look = now + LOOK_SOON;
	if (!cgroup_has_room(&pressure.cgroup, margin))
		pressure.level = adoption_control.waiters || !cgroup_has_room(&pressure.cgroup,
									      CRITICAL_MARGIN) ?
					 COLD_PRESSURE_CRITICAL :
					 COLD_PRESSURE_NEAR;
}

enum cold_pressure cold_pressure(void)
{
	const uint64_t now = clock_now();
	const uint64_t traffic = relaxed_load(&counters.values[COUNTER_COLD_RESTORED_BYTES]) +
				 relaxed_load(&counters.values[COUNTER_COLD_EVICTED_BYTES]);

	if (now >= pressure.next_look || traffic - pressure.traffic >= LOOK_EVERY_BYTES) {
		pressure.traffic = traffic;
		cold_pressure_look(now);
	}
	return pressure.level;
}

uint64_t cold_pressure_next_look(void)
{
	return pressure.next_look;
}
