// SPDX-License-Identifier: MIT
/* Sets the allowance for free memory. A cycle runs from one retaking of shed memory to the next. */
#include "region/surplus.h"

#include "base/clock.h"
#include "base/geometry.h"
#include "base/settings.h"
#include "region/pool.h"
#include "region/reclaim.h"
#include "region/retain.h"
#include "service/service.h"

/* Without a thread: this much, and this share of what is in use. */
#define ALONE_MIN (256 * KIB)
#define ALONE_SHARE 16

/* With one: as much as is in use, or this. */
#define SERVED_MIN (64 * MIB)

/* Faulting a page in again takes about 2 us, so cycles slower than this lose under 3% to it. */
#define QUICK_BYTES_A_MILLISECOND (64 * KIB)

#define DECAY_SHARE 8

/* Shorter extents than this share of the heap are not worth the huge pages that they would break. */
#define SCRAPS_SHARE 256

_Atomic bool surplus_is_due;

static struct {
	_Atomic size_t used; /* at the last look */
	_Atomic size_t earned;
	_Atomic size_t shed;   /* and not yet retaken */
	_Atomic bool has_shed; /* since this cycle began */

	_Atomic uint64_t cycle_began_at;
	_Atomic size_t retaken; /* in this cycle */
	_Atomic bool was_quick; /* the last one */
} surplus;

bool surplus_may_wait(void)
{
	return service_is_at_hand() || (settings.return_after > SETTINGS_RETURN_AFTER_DEFAULT &&
					!relaxed_load(&service.obstacle));
}

size_t surplus_allowance(void)
{
	const size_t used = relaxed_load(&surplus.used);

	if (settings.return_after == NEVER)
		return SIZE_MAX;
	return relaxed_load(&surplus.earned) +
	       (surplus_may_wait() ? size_max(used, SERVED_MIN) :
				     size_max(ALONE_MIN, 4 * geometry_page()) + used / ALONE_SHARE);
}

void surplus_look(void)
{
	relaxed_store(&surplus.used, pool.used);
	if (retain_spare() > surplus_allowance())
		relaxed_store(&surplus_is_due, true);
}

void surplus_return(void)
{
	size_t before, spare, shortest, allowance, kept;

	relaxed_store(&surplus_is_due, false);
	lock_acquire(&pool.lock);
	relaxed_store(&surplus.used, pool.used);
	allowance = surplus_allowance();
	spare = retain_spare();
	before = relaxed_load(&pool.footprint);
	shortest = size_min(pool.used / SCRAPS_SHARE, geometry_unit());
	lock_release(&pool.lock);

	/* Going below the allowance makes the steps long. */
	kept = allowance - size_excess(allowance, relaxed_load(&surplus.earned)) / 2;
	if (spare <= kept)
		return;
	reclaim_spare(spare - kept, shortest);
	surplus_note_shed(size_excess(before, relaxed_load(&pool.footprint)));
}

void surplus_note_shed(size_t size)
{
	if (!size)
		return;
	relaxed_add(&surplus.shed, size);
	relaxed_store(&surplus.has_shed, true);
}

static void surplus_begin_cycle(void)
{
	const uint64_t now = clock_roughly_now();
	const uint64_t length = now - relaxed_load(&surplus.cycle_began_at);

	relaxed_store(&surplus.was_quick,
		      relaxed_load(&surplus.retaken) / QUICK_BYTES_A_MILLISECOND >
			      length / MILLISECOND);
	relaxed_store(&surplus.has_shed, false);
	relaxed_store(&surplus.cycle_began_at, now);
	relaxed_store(&surplus.retaken, 0);
}

void surplus_note_taken(size_t size)
{
	const size_t shed = relaxed_load(&surplus.shed);
	const size_t retaken = size_min(size, shed);

	if (!retaken)
		return;
	if (relaxed_load(&surplus.has_shed))
		surplus_begin_cycle();
	relaxed_store(&surplus.shed, shed - retaken);
	relaxed_add(&surplus.retaken, retaken);
	if (relaxed_load(&surplus.was_quick))
		relaxed_add(&surplus.earned, retaken);
}

void surplus_decay(size_t unneeded)
{
	const size_t earned = relaxed_load(&surplus.earned);

	relaxed_store(&surplus.earned, size_excess(earned, earned / DECAY_SHARE + unneeded));
}
