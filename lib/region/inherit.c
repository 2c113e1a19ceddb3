/* SPDX-License-Identifier: MIT */
/* Takes the region layer through fork. */
#include "base/loader/startup.h"
#include "base/threads/fork.h"
#include "region/prefault.h"
#include "region/pressure.h"
#include "region/purge.h"
#include "region/reservation.h"
#include "region/taint.h"

static void inherit_visit_locks(lock_visitor *visit)
{
	visit(&pressure_lock);
	visit(&pool.lock);
}

/*
 * The pool's lock was held by a thread that has vanished. Regions in use stay valid, but the free
 * extents cannot be trusted, so the child abandons them and grows into a new reservation.
 */
static void inherit_retire_reservations(void)
{
	reservation_for_each(reservation)
		reservation->retired = true;
	extent_reset();
	prefault_reset();
	pool.dirty_low = 0;
}

static void inherit_recover(UNUSED enum fork_kind kind)
{
	const bool sound = !lock_break(&pool.lock);

	lock_break(&pressure_lock);
	/* A call that a signal has interrupted may be in the middle of giving pages back. */
	if ((!sound || !fork_is_interrupting()) && lock_try(&pool.lock)) {
		if (!sound)
			inherit_retire_reservations();
		reclaim_enter_child(sound);
		taint_enter_child(sound);
		lock_release(&pool.lock);
	}
	purge_enter_child();
}

STARTUP_LAYER static void inherit_init(void)
{
	static const struct fork_hooks hooks = { .visit_locks = inherit_visit_locks,
						 .recover = inherit_recover };

	fork_register(FORK_REGIONS, &hooks);
}
