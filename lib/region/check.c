/* SPDX-License-Identifier: MIT */
/* Checks the region layer's tables against each other. */
#include "base/kernel/geometry.h"
#include "base/message.h"
#include "region/frontier.h"
#include "region/region.h"
#include "region/unit.h"

struct tally {
	size_t by_space[REGION_SPACE_COUNT];
	size_t extents;
};

static void region_check_one(const struct reservation *reservation, const struct region *region)
{
	const struct map_entry *entry = reservation_entry(reservation, region->span.start);

	REQUIRE(unit_is_mapped(region->span.start) && unit_is_mapped(span_end(region->span) - 1));
	REQUIRE(entry->tag != REGION_TAG_DIRTY && entry->tag != REGION_TAG_CLEAN);
	REQUIRE(!entry->back || (entry->back == MAP_IN_BRIEF && !region->indexed));
	for (size_t back = 0; region->indexed && back < region->span.size / REGION_GRAIN; back++)
		REQUIRE(entry[back].tag == entry->tag && entry[back].back == back);
}

static void region_check_reservation(struct reservation *reservation, struct tally *tally)
{
	struct span rest = reservation_span(reservation);

	while (rest.size) {
		const struct region *region = reservation_region(reservation, rest.start);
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
		REQUIRE(!accounts_hold || tally.by_space[space] == zones_used_by(space));
		used += tally.by_space[space];
	}
	REQUIRE(!accounts_hold || used == pool.used);
	used += frontier_check() + extent_bytes(EXTENT_DIRTY);
	REQUIRE(!accounts_hold || used <= relaxed_load(&pool.footprint));
	lock_release(&pool.lock);
}
