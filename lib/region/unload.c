// SPDX-License-Identifier: MIT
/* Unmaps the reservations of a copy of Fallow that is going away. */
#include "region/unload.h"

#include "base/kernel/sys.h"
#include "region/pool.h"
#include "region/reclaim.h"
#include "region/unit.h"

/* A reservation's first page stays while any of it does, so that the next copy looks elsewhere. */
void unload_regions(void)
{
	struct reservation *reservation;

	reclaim_address_space();
	lock_acquire(&pool.lock);
	reservation_for_each(reservation) {
		const struct zone *zone = reservation->zone;

		if (zone->used != zone->by_space[REGION_SPACE_METADATA])
			continue;
		if (reservation_span(reservation).size)
			unit_unmap(reservation_span(reservation));
		for (enum reservation_table table = 0; table < RESERVATION_TABLE_COUNT; table++)
			sys_unmap(reservation->tables[table]);
	}
	lock_release(&pool.lock);
}
