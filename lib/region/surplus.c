// SPDX-License-Identifier: MIT
/* Sets the allowance for free memory. A cycle runs from one retaking of shed memory to the next. */
#include "region/surplus.h"

#include "base/kernel/clock.h"
#include "base/kernel/geometry.h"
#include "base/settings.h"
#include "region/pool.h"
#include "region/reclaim.h"
#include "region/retain.h"
#include "service/service.h"

/* Without a thread: this much, and this share of what is in use. */
#define ALONE_MIN (256 * KIB)
#define ALONE_SHARE 16

/* With one: as much as is in use, and this. */
#define SERVED_MIN (64 * MIB)

/* Faulting a page in again takes about 2 us, so cycles slower than this lose under 3% to it. */
#define QUICK_BYTES_A_MILLISECOND (64 * KIB)

/* The C library keeps twice the largest block from this size up that has been freed, however slow the cycle. */
#define BUFFER_MIN (128 * KIB)

/* Without a thread nothing takes an earned allowance away from a program that goes idle. */
#define ALONE_EARNED_MAX (32 * MIB)

#define DECAY_SHARE 8

/* Shorter extents than this share of the heap are not worth the huge pages that they would break. */
#define SCRAPS_SHARE 256

_Atomic bool surplus_is_due;

static struct {
	_Atomic size_t used; /* at the last look */
	size_t stuck; /* dirty bytes that were locked, or too scattered to return; under the pool's lock */
	_Atomic size_t earned;
	_Atomic size_t shed;   /* and not yet retaken */
	_Atomic bool has_shed; /* since this cycle began */

	_Atomic uint64_t cycle_began_at;
	_Atomic size_t retaken;	 /* in this cycle */
	_Atomic size_t largest;	 /* that has been taken at once in it */
	_Atomic bool is_earning; /* by the last one */
} surplus;

bool surplus_may_wait(void)
{
	return service_is_at_hand() || (settings.return_after > SETTINGS_RETURN_AFTER_DEFAULT &&
					!relaxed_load(&service.obstacle));
}

static size_t surplus_granted(void)
{
	const size_t used = relaxed_load(&surplus.used);

	if (surplus_may_wait())
		return used + SERVED_MIN;
	return size_max(ALONE_MIN, 4 * geometry_page()) + used / ALONE_SHARE;
}

size_t surplus_allowance(void)
{
	if (settings.return_after == NEVER)
		return SIZE_MAX;
	return surplus_granted() + size_min(relaxed_load(&surplus.earned),
					    surplus_may_wait() ? SIZE_MAX : ALONE_EARNED_MAX);
}

void surplus_look(void)
{
	const size_t spare = retain_spare();
	bool is_due;

	lock_assert_held(&pool.lock);
	relaxed_store(&surplus.used, pool.used);
	surplus.stuck = size_min(surplus.stuck, spare);
	is_due = spare - surplus.stuck > surplus_allowance();
	if (is_due != relaxed_load(&surplus_is_due))
		relaxed_store(&surplus_is_due, is_due);
}

void surplus_return(void)
{
	size_t excess, kept, shortest, before;

	lock_acquire(&pool.lock);
	relaxed_store(&surplus_is_due, false);
	relaxed_store(&surplus.used, pool.used);
	/* Going below the allowance makes the steps long. */
	kept = surplus_allowance() - surplus_granted() / 2;
	excess = size_excess(retain_spare(), kept);
	before = relaxed_load(&pool.footprint);
	shortest = size_min(pool.used / SCRAPS_SHARE, geometry_unit());
	lock_release(&pool.lock);

	reclaim_spare(excess, shortest);

	lock_acquire(&pool.lock);
	surplus.stuck = size_excess(retain_spare(), kept);
	surplus_note_shed(size_excess(before, relaxed_load(&pool.footprint)));
	lock_release(&pool.lock);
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
	const size_t retaken = relaxed_load(&surplus.retaken),
		     largest = relaxed_load(&surplus.largest);

	relaxed_store(&surplus.is_earning,
		      retaken / QUICK_BYTES_A_MILLISECOND > length / MILLISECOND ||
			      (largest >= BUFFER_MIN && retaken <= 2 * largest));
	relaxed_store(&surplus.largest, 0);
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
	relaxed_store(&surplus.largest, size_max(relaxed_load(&surplus.largest), size));
	if (relaxed_load(&surplus.is_earning))
		relaxed_add(&surplus.earned, retaken);
}

void surplus_decay(size_t unneeded)
{
	const size_t earned = relaxed_load(&surplus.earned);

	relaxed_store(&surplus.earned, size_excess(earned, earned / DECAY_SHARE + unneeded));
}
