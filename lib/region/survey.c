/* SPDX-License-Identifier: MIT */
/* Reads and checks the accounts, the map and the descriptors. */
#include "region/survey.h"

#include "base/kernel/sys.h"
#include "base/threads/fork.h"
#include "numa/policy.h"
#include "region/prefault.h"
#include "region/unit.h"

struct survey_usage survey_usage(void)
{
	struct survey_usage usage = { 0 };

	lock_acquire(&pool.lock);
	usage.used = pool.used;
	usage.peak_used = pool.peak_used;
	usage.idle = size_excess(relaxed_load(&pool.footprint), pool.used);
	usage.reserved = unit_mapped_bytes;
	for (int space = 0; space < REGION_SPACE_COUNT; space++)
		usage.by_space[space] = pool_used_by(space);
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

struct span survey_find_region(const char *address)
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

bool survey_owns(char *address)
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

static void survey_check_region(const struct reservation *reservation, const struct region *region)
{
	const struct map_entry *entry = reservation_entry(reservation, region->span.start);

	REQUIRE(unit_is_mapped(region->span.start) && unit_is_mapped(span_end(region->span) - 1));
	REQUIRE(entry->tag != REGION_TAG_DIRTY && entry->tag != REGION_TAG_CLEAN);
	REQUIRE(!entry->back || (entry->back == MAP_COMPACT && !region->indexed));
	for (size_t back = 0; region->indexed && back < region->span.size / REGION_GRAIN; back++)
		REQUIRE(entry[back].tag == entry->tag && entry[back].back == back);
}

static void survey_check_reservation(struct reservation *reservation, struct tally *tally)
{
	struct span rest = reservation_span(reservation);

	while (rest.size) {
		const struct region *region = reservation_region(reservation, rest.start);
		uint8_t tag = reservation_entry(reservation, rest.start)->tag;

		REQUIRE(region->span.start == rest.start && region->space < REGION_SPACE_COUNT);
		REQUIRE(region->span.size && region->span.size <= rest.size);
		REQUIRE(region->span.size % geometry_page() == 0);
		if (region->space != REGION_SPACE_FREE)
			survey_check_region(reservation, region);
		tally->by_space[region->space] += region->span.size;
		tally->extents += tag == REGION_TAG_DIRTY || tag == REGION_TAG_CLEAN;
		rest = span_between(span_end(region->span), span_end(rest));
	}
}

void survey_check(void)
{
	struct tally tally = { 0 };
	bool accounts_hold = true;
	size_t used = 0;

	lock_acquire(&pool.lock);
	reservation_for_each(reservation) {
		if (reservation->retired)
			accounts_hold = false;
		else
			survey_check_reservation(reservation, &tally);
	}
	REQUIRE(tally.extents == extent_check());
	for (int space = REGION_SPACE_FREE + 1; space < REGION_SPACE_COUNT; space++) {
		REQUIRE(!accounts_hold || tally.by_space[space] == pool_used_by(space));
		used += tally.by_space[space];
	}
	REQUIRE(!accounts_hold || used == pool.used);
	used += prefault_check() + extent_bytes(EXTENT_DIRTY);
	REQUIRE(!accounts_hold || used <= relaxed_load(&pool.footprint));
	lock_release(&pool.lock);
}
