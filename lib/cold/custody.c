/* SPDX-License-Identifier: MIT */
/* Registers and withholds parcels, and hands them back. */
#include "cold/custody.h"

#include "base/kernel/clock.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "cold/advice.h"
#include "region/adoption.h"
#include "uffd/claim.h"

/* Each run splits a mapping, and the host needs most of the 65,530 that it may have. */
#define RUNS_MAX 4096

#define DISCARD_TIME (500 * MILLISECOND)

struct custody custody;

int custody_open(void)
{
	const int result = uffd_open_with_events(&custody.uffd);

	custody.spare.descriptor = -EBADF;
	custody.runs = 0;
	return result ? result : uffd_open(&custody.spare);
}

void custody_close(void)
{
	if (custody.uffd.descriptor >= 0)
		sys_close(custody.uffd.descriptor);
	if (custody.spare.descriptor >= 0)
		sys_close(custody.spare.descriptor);
}

static size_t custody_neighbours(const struct parcel *parcel)
{
	const struct parcel *before = parcel_find(parcel->start - 1);
	const struct parcel *after = parcel_find(span_end(parcel_span(parcel)));

	return (size_t)(before && before->is_registered) + (size_t)(after && after->is_registered);
}

static void custody_note_registered(struct parcel *parcel, bool is_registered)
{
	const size_t change = 1 - custody_neighbours(parcel);

	if (parcel->is_registered != is_registered)
		custody.runs += is_registered ? change : -change;
	parcel->is_registered = is_registered;
	parcel->is_spoiled = false;
}

/* A child has the pool's record of the loan, so that ends before the child can be made. */
static void custody_end_withholding(struct parcel *parcel)
{
	if (!parcel->is_registered)
		adoption_end(parcel->start);
	if (!parcel->is_withheld)
		return;
	parcel->is_withheld = false;
	if (--custody.withheld == CUSTODY_FORKING)
		sys_futex_wake(&custody.withheld);
}

static int custody_register(struct parcel *parcel)
{
	int result;

	if (custody.runs >= RUNS_MAX && !custody_neighbours(parcel))
		return -ENOSPC;
	if (!adoption_begin(parcel->start))
		return -EAGAIN;
	result = claim_register_if_free(&custody.uffd, parcel_span(parcel));
	/* For want of memory it can fail half way. */
	if (result && result != -ENOMEM)
		return result;
	custody_note_registered(parcel, true);
	parcel->is_spoiled = result;
	return result;
}

int custody_withhold(struct parcel *parcel)
{
	unsigned int withheld = custody.withheld & ~CUSTODY_FORKING;

	ASSERT(parcels_are_locked());
	if (parcel->is_spoiled || !atomic_compare_exchange_strong(&custody.withheld, &withheld,
								  withheld + !parcel->is_withheld))
		return -EBUSY;
	parcel->is_withheld = true;
	return 0;
}

int custody_take(struct parcel *parcel)
{
	const int result = custody_withhold(parcel);

	return result || parcel->is_registered ? result : custody_register(parcel);
}

void custody_release(struct parcel *parcel)
{
	if (clock_now() < parcel->held_until || !lock_try(&parcels_lock))
		return;
	if (advice_lift(parcel)) {
		/* One that stays registered only goes on faulting. */
		if (parcel->is_registered && !uffd_unregister(&custody.uffd, parcel_span(parcel)))
			custody_note_registered(parcel, false);
		custody_end_withholding(parcel);
	}
	lock_release(&parcels_lock);
}

/*
 * Before Linux 6.17 a discard skips the rest of a mapping that is split after it has been announced.
 * Nothing says when it is over.
 */
void custody_hold_for_discard(struct parcel *parcel)
{
	if (!custody.is_ending)
		parcel->held_until = clock_now() + DISCARD_TIME;
}

void custody_lose(struct parcel *parcel, struct span span)
{
	if (span.size < geometry_unit()) {
		parcel->is_spoiled = parcel->is_registered;
		return;
	}
	custody_note_registered(parcel, false);
	parcel->held_until = 0;
	/* The advice may have been given just after the new mapping was made. */
	custody_release(parcel);
}

void custody_disown(struct span span, char *destination)
{
	const struct span units = span_around(span, geometry_unit());

	for (const char *unit = units.start; unit < span_end(units); unit += geometry_unit()) {
		const struct parcel *parcel = parcel_find(unit);

		if (parcel)
			advice_lift_remapped(parcel, span, destination);
	}
	uffd_unregister(&custody.uffd, (struct span){ destination, span.size });
}

/*
 * A thread that discards in a loop can keep a change unread for as long as it likes. The spare has no such
 * changes, and the kernel lets it fill another's range. That is safe: an unread discard has yet to act, and
 * an unmapped range is no longer registered.
 */
int custody_copy(struct span to, char *from, size_t *done)
{
	const int result = uffd_copy(&custody.uffd, to, from, done);

	return result == -EAGAIN && !*done ? uffd_copy(&custody.spare, to, from, done) : result;
}

int custody_zero(struct span to, size_t *done)
{
	const int result = uffd_zero(&custody.uffd, to, done);

	return result == -EAGAIN && !*done ? uffd_zero(&custody.spare, to, done) : result;
}
