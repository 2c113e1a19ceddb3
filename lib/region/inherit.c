/* SPDX-License-Identifier: MIT */
/* Takes the region layer through fork. */
#include "base/fork.h"
#include "base/startup.h"
#include "region/frontier.h"
#include "region/leftovers.h"
#include "region/reclaim.h"
#include "region/reservation.h"
#include "region/upkeep.h"

static void inherit_lock(void)
{
	lock_acquire(&pool.lock);
}

static void inherit_unlock(void)
{
	lock_release(&pool.lock);
}

/*
 * Regions in use were not being changed, and stay valid. The free extents cannot be trusted, so
 * the child leaves them be and grows into a reservation of its own.
 */
static void inherit_retire_reservations(void)
{
	struct reservation *reservation;

	reservation_for_each(reservation)
		reservation->retired = true;
	extent_reset();
	frontier_reset();
	pool.dirty_low = 0;
}

static void inherit_enter_child(void)
{
	bool sound = !lock_break(&pool.lock);

	if (!sound)
		inherit_retire_reservations();
	reclaim_enter_child(sound);
	leftovers_enter_child(sound);
	upkeep_enter_child();
}

STARTUP_LAYER static void inherit_init(void)
{
	static const struct fork_hooks hooks = { inherit_lock, inherit_unlock,
						 inherit_enter_child };

	fork_register(FORK_REGIONS, &hooks);
}
