/* SPDX-License-Identifier: MIT */
/* Computes the allowance. In one cycle, memory is given back and then taken again. */
#include "region/allowance.h"

#include "base/kernel/clock.h"
#include "base/settings.h"
#include "region/pool.h"
#include "region/reclaim.h"
#include "region/retain.h"
#include "service/service.h"

/* Without a thread, the allowance is this much and this share of what is in use. */
#define ALONE_MIN (256 * KIB)
#define ALONE_SHARE 16

/* With a thread, it is as much as is in use and this much. */
#define SERVED_MIN (64 * MIB)

/* Faulting a page in again takes about 2 us, so cycles slower than this lose under 3% to it. */
#define QUICK_BYTES_A_MILLISECOND (64 * KIB)

/* glibc keeps twice the largest freed block of this size or more, however slow the cycle. */
#define BUFFER_MIN (128 * KIB)

/* Without a thread nothing takes an earned allowance away from a program that goes idle. */
#define ALONE_EARNED_MAX (32 * MIB)

#define DECAY_SHARE 8

/* Extents below this share of the heap are not worth the huge pages that they would break. */
#define FRAGMENTS_SHARE 256

_Atomic bool allowance_is_exceeded;

static struct {
	_Atomic size_t used; /* in the pool, at the last review */
	size_t stuck; /* dirty bytes that were locked or too scattered; under the pool's lock */
	_Atomic size_t earned;
	_Atomic size_t returned;   /* given back, and not yet retaken */
	_Atomic bool has_returned; /* since this cycle began */

	_Atomic uint64_t cycle_began_at;
	_Atomic size_t retaken;	 /* in this cycle */
	_Atomic size_t largest;	 /* the most that was taken at once in this cycle */
	_Atomic bool is_earning; /* the last cycle was quick, or was mostly one block */
} allowance;

bool allowance_may_wait(void)
{
	return service_is_at_hand() || (settings.return_after > SETTINGS_RETURN_AFTER_DEFAULT &&
					!relaxed_load(&service.obstacle));
}

/* The part of the allowance that need not be earned. */
static size_t allowance_base(void)
{
	const size_t used = relaxed_load(&allowance.used);

	if (allowance_may_wait())
		return used + SERVED_MIN;
	return size_max(ALONE_MIN, 4 * geometry_page()) + used / ALONE_SHARE;
}

size_t allowance_bytes(void)
{
	if (settings.return_after == NEVER)
		return SIZE_MAX;
	return allowance_base() + size_min(relaxed_load(&allowance.earned),
					   allowance_may_wait() ? SIZE_MAX : ALONE_EARNED_MAX);
}

void allowance_review(void)
{
	const size_t spare = retain_spare();
	bool is_exceeded;

	lock_assert_held(&pool.lock);
	relaxed_store(&allowance.used, pool.used);
	allowance.stuck = size_min(allowance.stuck, spare);
	is_exceeded = spare - allowance.stuck > allowance_bytes();
	if (is_exceeded != relaxed_load(&allowance_is_exceeded))
		relaxed_store(&allowance_is_exceeded, is_exceeded);
}

void allowance_enforce(void)
{
	size_t excess, kept, shortest, before;

	lock_acquire(&pool.lock);
	relaxed_store(&allowance_is_exceeded, false);
	relaxed_store(&allowance.used, pool.used);
	/* Going well below the allowance puts off the next call. */
	kept = allowance_bytes() - allowance_base() / 2;
	excess = size_excess(retain_spare(), kept);
	before = relaxed_load(&pool.footprint);
	shortest = size_min(pool.used / FRAGMENTS_SHARE, geometry_unit());
	lock_release(&pool.lock);

	reclaim_spare(excess, shortest);

	lock_acquire(&pool.lock);
	allowance.stuck = size_excess(retain_spare(), kept);
	allowance_note_returned(size_excess(before, relaxed_load(&pool.footprint)));
	lock_release(&pool.lock);
}

void allowance_note_returned(size_t size)
{
	if (!size)
		return;
	relaxed_add(&allowance.returned, size);
	relaxed_store(&allowance.has_returned, true);
}

static void allowance_begin_cycle(void)
{
	const uint64_t now = clock_roughly_now();
	const uint64_t length = now - relaxed_load(&allowance.cycle_began_at);
	const size_t retaken = relaxed_load(&allowance.retaken),
		     largest = relaxed_load(&allowance.largest);

	relaxed_store(&allowance.is_earning,
		      retaken / QUICK_BYTES_A_MILLISECOND > length / MILLISECOND ||
			      (largest >= BUFFER_MIN && retaken <= 2 * largest));
	relaxed_store(&allowance.largest, 0);
	relaxed_store(&allowance.has_returned, false);
	relaxed_store(&allowance.cycle_began_at, now);
	relaxed_store(&allowance.retaken, 0);
}

void allowance_note_taken(size_t size)
{
	const size_t returned = relaxed_load(&allowance.returned);
	const size_t retaken = size_min(size, returned);

	if (!retaken)
		return;
	if (relaxed_load(&allowance.has_returned))
		allowance_begin_cycle();
	relaxed_store(&allowance.returned, returned - retaken);
	relaxed_add(&allowance.retaken, retaken);
	relaxed_store(&allowance.largest, size_max(relaxed_load(&allowance.largest), size));
	if (relaxed_load(&allowance.is_earning))
		relaxed_add(&allowance.earned, retaken);
}

void allowance_decay(size_t unneeded)
{
	const size_t earned = relaxed_load(&allowance.earned);

	relaxed_store(&allowance.earned, size_excess(earned, earned / DECAY_SHARE + unneeded));
}
