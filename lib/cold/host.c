// SPDX-License-Identifier: MIT
/* Advice on forks and cores is given between the keeper's probes, and noted where it meets the keeper's own. */
#include <signal.h>

#include "base/kernel/clock.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "cold/advice.h"
#include "cold/custody.h"
#include "region/adoption.h"
#include "region/reservation.h"
#include "service/service.h"

/* The host may name far more addresses than could be walked. */
static char *host_end_in_heap(struct span pages)
{
	struct reservation *reservation;
	uintptr_t end = 0;

	reservation_for_each(reservation)
		end = size_max(end, (uintptr_t)span_end(reservation_span(reservation)));
	return (char *)size_min(end, (uintptr_t)span_end(pages));
}

#define for_each_unit(unit, pages)                                      \
	for (char *unit = address_down((pages).start, geometry_unit()), \
		  *unit##_end = host_end_in_heap(pages);                \
	     (unit) < unit##_end; (unit) += geometry_unit())

static struct parcel *host_find_withheld(const char *unit)
{
	struct parcel *parcel = parcel_find(unit);

	return parcel && parcel->is_withheld ? parcel : NULL;
}

static long host_advise(struct span pages, int advice)
{
	return sys_call(SYS_madvise, pages.start, pages.size, advice);
}

static long host_keep_from_children(struct span pages)
{
	const long result = host_advise(pages, MADV_DONTFORK);

	/* With ENOMEM it has only skipped holes. */
	if (result && result != -ENOMEM)
		return result;
	for_each_unit(unit, pages) {
		struct parcel *parcel = host_find_withheld(unit);

		if (parcel)
			advice_note(parcel, pages, false);
	}
	return result;
}

/* Where pages may be away it is put off until they are back, or a raw fork's child would find zeros. */
static long host_give_to_children(struct span pages)
{
	char *rest = pages.start;
	long error = 0, result;

	for_each_unit(unit, pages) {
		struct parcel *parcel = host_find_withheld(unit);

		if (!parcel)
			continue;
		result = host_advise(span_between(rest, unit), MADV_DOFORK);
		error = error ? error : result;
		advice_note(parcel, pages, true);
		rest = span_end(parcel_span(parcel));
	}
	result = host_advise(span_between(rest, span_end(pages)), MADV_DOFORK);
	return error ? error : result;
}

/* The kernel stops at a page that cannot be read. */
static void host_fetch(struct span pages)
{
	if (!host_advise(pages, MADV_POPULATE_READ))
		return;
	for (char *page = pages.start; page < span_end(pages); page += geometry_page())
		host_advise((struct span){ page, geometry_page() }, MADV_POPULATE_READ);
}

/*
 * A core has the keeper's registers, so the keeper must be done with the pages first. It unpacks a whole
 * deposit, stale pages too, for as long as any of the chunk is frozen.
 */
static long host_keep_from_cores(struct span pages)
{
	const struct span chunks = span_around(pages, chunk_size());

	for_each_unit(unit, pages) {
		const struct parcel *parcel = host_find_withheld(unit);

		if (parcel)
			host_fetch(span_common(chunks, parcel_span(parcel)));
	}
	return host_advise(pages, MADV_DONTDUMP);
}

static long host_advise_locked(struct span pages, int advice)
{
	/* Otherwise the keeper may be getting rid of its parcels. */
	const bool is_any_withheld = custody.withheld & ~CUSTODY_FORKING;

	if (is_any_withheld && advice == MADV_DONTFORK)
		return host_keep_from_children(pages);
	if (is_any_withheld && advice == MADV_DOFORK)
		return host_give_to_children(pages);
	if (is_any_withheld && advice == MADV_DONTDUMP)
		return host_keep_from_cores(pages);
	return host_advise(pages, advice);
}

bool fallow_cold_heeds(int advice)
{
	if (settings.cold == NEVER || (seccomp_is_expected() && !service_is_running()))
		return false;
	return advice == MADV_DONTFORK || advice == MADV_DOFORK || advice == MADV_DONTDUMP ||
	       advice == MADV_DODUMP;
}

static bool host_may_meet_keeper(struct span pages)
{
	/* A raw fork's child has no keeper, but may have the lock as that left it. */
	return *fork_sentinel == FORK_SENTINEL_INTACT &&
	       !((uintptr_t)pages.start % geometry_page()) && pages.size &&
	       pages.size <= PTRDIFF_MAX && (uintptr_t)pages.start <= PTRDIFF_MAX - pages.size;
}

long fallow_cold_madvise(void *start, size_t size, int advice)
{
	const struct span pages = { start, align_up(size, geometry_page()) };
	const uint64_t all = UINT64_MAX;
	uint64_t blocked = 0;
	long result;

	if (!host_may_meet_keeper(pages))
		return host_advise((struct span){ start, size }, advice);
	/* A handler might come back here, or fork and so wait for the keeper to get the lock. */
	sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &blocked, sizeof(all));
	lock_acquire(&parcels_lock);
	result = host_advise_locked(pages, advice);
	lock_release(&parcels_lock);
	sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof(blocked));
	return result;
}
