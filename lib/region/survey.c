/* SPDX-License-Identifier: MIT */
/* Looks over the whole region layer: its figures, its consistency, and whose an address is. */
#include "region/region.h"

#include "base/fork.h"
#include "base/geometry.h"
#include "base/message.h"
#include "base/sys.h"
#include "numa/policy.h"
#include "region/frontier.h"
#include "region/unit.h"

static size_t region_used_by(int space)
{
	size_t used = 0;

	zone_for_each(zone)
		used += zone->by_space[space];
	return used;
}

struct region_usage region_usage(void)
{
	struct region_usage usage = { 0 };

	lock_acquire(&pool.lock);
	usage.used = pool.used;
	usage.peak_used = pool.peak_used;
	usage.idle = size_excess(relaxed_load(&pool.footprint), pool.used);
	usage.reserved = unit_mapped_bytes;
	for (int space = 0; space < REGION_SPACE_COUNT; space++)
		usage.by_space[space] = region_used_by(space);
	lock_release(&pool.lock);
	return usage;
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

struct tally {
	size_t by_space[REGION_SPACE_COUNT];
	size_t extents;
};

static void region_check_one(const struct reservation *reservation, const struct region *region)
{
	const struct map_entry *entry = reservation_entry(reservation, region->span.start);

	REQUIRE(unit_is_mapped(region->span.start) && unit_is_mapped(span_end(region->span) - 1));
	REQUIRE(entry->tag != REGION_TAG_DIRTY && entry->tag != REGION_TAG_CLEAN && !entry->back);
	for (size_t back = 0; region->indexed && back < region->span.size / REGION_GRAIN; back++)
		REQUIRE(entry[back].tag == entry->tag && entry[back].back == back);
}

static void region_check_reservation(struct reservation *reservation, struct tally *tally)
{
	struct span rest = reservation_span(reservation);

	while (rest.size) {
		const struct region *region = reservation_note(reservation, rest.start);
		uint8_t tag = reservation_entry(reservation, rest.start)->tag;

		REQUIRE(region->span.start == rest.start && region->space < REGION_SPACE_COUNT);
		REQUIRE(region->span.size && region->span.size <= rest.size);
		REQUIRE(region->span.size % geometry_page() == 0);
		if (region->space != REGION_SPACE_FREE)
			region_check_one(reservation, region);
		tally->by_space[region->space] += region->span.size;
		tally->extents += tag == REGION_TAG_DIRTY || tag == REGION_TAG_CLEAN;
		rest = span_between(span_end(region->span), span_end(rest));
	}
}

void region_check(void)
{
	struct reservation *reservation;
	struct tally tally = { 0 };
	bool accounts_hold = true;
	size_t used = 0;

	lock_acquire(&pool.lock);
	reservation_for_each(reservation) {
		if (reservation->retired)
			accounts_hold = false;
		else
			region_check_reservation(reservation, &tally);
	}
	REQUIRE(tally.extents == extent_check());
	for (int space = REGION_SPACE_FREE + 1; space < REGION_SPACE_COUNT; space++) {
		REQUIRE(!accounts_hold || tally.by_space[space] == region_used_by(space));
		used += tally.by_space[space];
	}
	REQUIRE(!accounts_hold || used == pool.used);
	used += frontier_check() + extent_bytes(EXTENT_DIRTY);
	REQUIRE(!accounts_hold || used <= relaxed_load(&pool.footprint));
	lock_release(&pool.lock);
}
