/* SPDX-License-Identifier: MIT */
/* Registers and withholds cold ranges, and releases them. */
#include "cold/registration.h"

#include "cold/advice.h"
#include "region/adoption.h"
#include "region/pool.h"
#include "uffd/owners.h"

/* Each run splits a mapping, and the host needs most of the 65,530 that it may have. */
#define RUNS_MAX 4096

#define DISCARD_TIME (500 * MILLISECOND)

struct registration registration;

static size_t registration_neighbours(const struct cold_range *range)
{
	const struct cold_range *before = cold_range_find(range->start - 1);
	const struct cold_range *after = cold_range_find(span_end(cold_range_span(range)));

	return (size_t)(before && before->is_registered) + (size_t)(after && after->is_registered);
}

static void registration_note_registered(struct cold_range *range, bool is_registered)
{
	const size_t change = 1 - registration_neighbours(range);

	if (range->is_registered != is_registered)
		registration.runs += is_registered ? change : -change;
	range->is_registered = is_registered;
	range->is_partial = false;
}

/* A child inherits the pool's record of the adoption, so that ends before a child can be made. */
static void registration_end_withholding(struct cold_range *range)
{
	if (!range->is_registered)
		adoption_end(range->start);
	if (!range->is_withheld)
		return;
	range->is_withheld = false;
	if (--registration.withheld == REGISTRATION_FORKING)
		sys_futex_wake(&registration.withheld);
}

static int registration_register(struct cold_range *range)
{
	int result;

	if (registration.runs >= RUNS_MAX && !registration_neighbours(range))
		return -ENOSPC;
	if (!lock_try(&pool.lock))
		return -EAGAIN;
	adoption_begin(range->start);
	lock_release(&pool.lock);
	result = owners_register_if_free(&registration.faults.uffd, cold_range_span(range));
	/* For want of memory, registering can fail half way. */
	if (result && result != -ENOMEM)
		return result;
	registration_note_registered(range, true);
	range->is_partial = result;
	return result;
}

int registration_withhold(struct cold_range *range)
{
	unsigned int withheld = registration.withheld & ~REGISTRATION_FORKING;

	lock_assert_held(&cold_ranges_lock);
	if (range->is_partial || !atomic_compare_exchange_strong(&registration.withheld, &withheld,
								 withheld + !range->is_withheld))
		return -EBUSY;
	range->is_withheld = true;
	return 0;
}

int registration_begin(struct cold_range *range)
{
	const int result = registration_withhold(range);

	return result || range->is_registered ? result : registration_register(range);
}

void registration_release(struct cold_range *range)
{
	faults_assert_own_thread(&registration.faults);
	ASSERT(!cold_range_away_size(range));
	if (clock_now() < range->release_after || !lock_try(&cold_ranges_lock))
		return;
	if (advice_lift(range)) {
		/* A range that stays registered only goes on faulting. */
		if (range->is_registered &&
		    !uffd_unregister(&registration.faults.uffd, cold_range_span(range)))
			registration_note_registered(range, false);
		registration_end_withholding(range);
	}
	lock_release(&cold_ranges_lock);
}

/*
 * Before Linux 6.17 a discard skips the rest of a mapping that is split after it has been announced.
 * Nothing says when it is over.
 */
void registration_delay_release(struct cold_range *range)
{
	if (!registration.is_ending)
		range->release_after = clock_now() + DISCARD_TIME;
}

void registration_note_unmapped(struct cold_range *range, struct span span)
{
	if (span.size < geometry_unit()) {
		range->is_partial = range->is_registered;
		return;
	}
	registration_note_registered(range, false);
	range->release_after = 0;
	/* The advice may have been given just after the new mapping was made. */
	registration_release(range);
}

void registration_drop_remapped(struct span span, char *destination)
{
	for_each_cold_range_in(range, span)
		advice_lift_remapped(range, span, destination);
	uffd_unregister(&registration.faults.uffd, (struct span){ destination, span.size });
}

size_t registration_check(void)
{
	size_t ends = 0, withheld = 0, stored_size = 0;

	for_each_cold_range(range) {
		ends += range->is_registered ? 2 - registration_neighbours(range) : 0;
		withheld += range->is_withheld;
		stored_size += cold_range_check(range);
	}
	REQUIRE(ends == 2 * registration.runs);
	REQUIRE(withheld == (registration.withheld & ~REGISTRATION_FORKING));
	return stored_size;
}
