/* SPDX-License-Identifier: MIT */
/* Makes zones as their targets are first used. */
#include "region/zone.h"

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"

struct zone zone_anywhere;

static struct zone *zones[TARGETS_MAX];

static struct zone *zone_create(const struct target *target)
{
	struct span mapping = { .size = align_up(sizeof(struct zone), geometry_page()) };
	struct zone *zone = &zone_anywhere;

	if (target != TARGET_ANYWHERE) {
		if (sys_map(&mapping, SYS_PLACE_ANYWHERE))
			return NULL;
		zone = (struct zone *)mapping.start;
		zone->next = zone_anywhere.next;
		zone_anywhere.next = zone;
	}
	zone->target = target;
	list_init(&zone->ready);
	return zone;
}

struct zone *zone_for(const struct target *target)
{
	/* The target's own page is not touched on one node. */
	struct zone **zone = &zones[target - targets];

	if (unlikely(!*zone))
		*zone = zone_create(target);
	return *zone;
}

size_t zones_used_by(int space)
{
	size_t used = 0;

	zone_for_each(zone)
		used += zone->by_space[space];
	return used;
}
