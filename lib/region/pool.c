/* SPDX-License-Identifier: MIT */
/* Holds the pool's state, and makes each zone when its target is first used. */
#include "region/pool.h"

#include "base/kernel/sys.h"
#include "base/settings.h"

struct pool pool = { .lock = LOCK_INITIALIZER(RANK_POOL) };
struct zone pool_first_zone;

static struct zone *pool_add_zone(const struct target *target)
{
	struct span mapping = { .size = align_up(sizeof(struct zone), geometry_page()) };
	struct zone *zone = &pool_first_zone;

	if (target != TARGET_ANYWHERE) {
		if (sys_map(&mapping, SYS_PLACE_ANYWHERE))
			return NULL;
		zone = (struct zone *)mapping.start;
		zone->next = pool_first_zone.next;
		pool_first_zone.next = zone;
	}
	zone->target = target;
	list_init(&zone->ready);
	return zone;
}

struct zone *pool_zone(const struct target *target)
{
	static struct zone *zones[TARGETS_MAX];
	/* Indexing by address spares a machine with one node from touching the target's page. */
	struct zone **zone = &zones[target - targets];

	lock_assert_held(&pool.lock);
	if (unlikely(!*zone))
		*zone = pool_add_zone(target);
	return *zone;
}

size_t pool_used_by(int space)
{
	size_t used = 0;

	lock_assert_held(&pool.lock);
	zone_for_each(zone)
		used += zone->by_space[space];
	return used;
}

bool pool_fits_limit(size_t more)
{
	lock_assert_held(&pool.lock);
	return more <= size_excess(settings.limit, pool.used);
}
