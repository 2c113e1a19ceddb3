/* SPDX-License-Identifier: MIT */
/* Answers questions about the whole region layer: what it holds, and where. */
#include "region/region.h"

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/threads/fork.h"
#include "numa/policy.h"
#include "region/pool.h"
#include "region/retain.h"
#include "region/unit.h"

struct region_usage region_usage(void)
{
	struct region_usage usage = { 0 };

	lock_acquire(&pool.lock);
	usage.used = pool.used;
	usage.peak_used = pool.peak_used;
	usage.idle = size_excess(relaxed_load(&pool.footprint), pool.used);
	usage.reserved = unit_mapped_bytes;
	for (int space = 0; space < REGION_SPACE_COUNT; space++)
		usage.by_space[space] = zones_used_by(space);
	lock_release(&pool.lock);
	return usage;
}

struct region_tuning region_tuning(void)
{
	struct region_tuning tuning;

	lock_acquire(&pool.lock);
	tuning = retain_tuning;
	lock_release(&pool.lock);
	return tuning;
}

bool region_keeps(size_t more)
{
	bool keeps;

	lock_acquire(&pool.lock);
	keeps = retain_covers(extent_bytes(EXTENT_DIRTY) + more);
	lock_release(&pool.lock);
	return keeps;
}

size_t fallow_numa_used_bytes(enum fallow_space space, int node)
{
	size_t used = 0;

	if (!fallow_space_name(space))
		return 0;
	fork_notice();
	fallow_numa_start();
	lock_acquire(&pool.lock);
	zone_for_each(zone) {
		if (zone->used)
			used += target_share(zone->target, zone->by_space[region_space_of(space)],
					     node);
	}
	lock_release(&pool.lock);
	return used;
}

struct span region_search(const char *address)
{
	const struct reservation *reservation = reservation_of(address);

	for (const char *at = address; reservation && at >= reservation->base; at -= REGION_GRAIN) {
		const uint8_t tag = reservation_entry(reservation, at)->tag;

		if (tag >= REGION_TAG_FIRST_OWNED &&
		    span_contains(reservation_region(reservation, at)->span, address))
			return reservation_region(reservation, at)->span;
		if (tag)
			break;
	}
	return (struct span){ 0 };
}

bool region_layer_owns(char *address)
{
	bool mapped;

	if (!reservation_of(address))
		return false;
	lock_acquire(&pool.lock);
	mapped = unit_is_mapped(address);
	lock_release(&pool.lock);
	/* What is mapped in one of the holes is the host's. */
	return mapped || !sys_is_mapped(span_around((struct span){ address, 1 }, geometry_page()));
}
