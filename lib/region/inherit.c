/* SPDX-License-Identifier: MIT */
/* Takes the region layer through fork. */
#include "base/loader/startup.h"
#include "base/threads/fork.h"
#include "region/frontier.h"
#include "region/leftovers.h"
#include "region/pressure.h"
#include "region/purge.h"
#include "region/reclaim.h"
#include "region/reservation.h"

static void inherit_visit_locks(lock_visitor *visit)
{
	visit(&pressure_lock);
	visit(&pool.lock);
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

static void inherit_recover(enum fork_kind kind)
{
	const bool sound = !lock_break(&pool.lock);

	(void)kind;
	lock_break(&pressure_lock);
	if (!sound)
		inherit_retire_reservations();
	/* A call that a signal has interrupted may be in the middle of giving pages back. */
	if (!sound || !fork_is_interrupting()) {
		reclaim_enter_child(sound);
		leftovers_enter_child(sound);
	}
	purge_enter_child();
}

STARTUP_LAYER static void inherit_init(void)
{
	static const struct fork_hooks hooks = { .visit_locks = inherit_visit_locks,
						 .recover = inherit_recover };

	fork_register(FORK_REGIONS, &hooks);
}
