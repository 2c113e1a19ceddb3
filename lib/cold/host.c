// SPDX-License-Identifier: MIT
/*
 * The host's advice on forks and core dumps. It is given between probes, and recorded where it
 * meets the cold service's own.
 */
#include "cold/host.h"

#include <signal.h>

#include "base/kernel/seccomp.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "cold/advice.h"
#include "cold/registration.h"
#include "region/adoption.h"
#include "service/service.h"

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
	for_each_cold_range_in(range, pages) {
		if (range->is_withheld)
			advice_note(range, pages, false);
	}
	return result;
}

/* The lowest that overlaps @pages. Reservations come in any order, so each find narrows the search. */
static struct cold_range *host_first_withheld(struct span pages)
{
	struct cold_range *first = NULL;

	for_each_cold_range_in(range, pages) {
		if (!range->is_withheld)
			continue;
		first = range;
		pages = span_between(pages.start, range->start);
	}
	return first;
}

/* The advice waits for pages that are away to come back, or a raw fork's child would find zeros. */
static long host_give_to_children(struct span pages)
{
	char *rest = pages.start;
	long error = 0, result;

	for (struct cold_range *range;
	     (range = host_first_withheld(span_between(rest, span_end(pages))));) {
		result = host_advise(span_between(rest, range->start), MADV_DOFORK);
		error = error ? error : result;
		advice_note(range, pages, true);
		rest = span_end(cold_range_span(range));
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
 * A core dump has the cold service's registers, so the service must be done with the pages first.
 * It unpacks a whole entry, stale pages too, for as long as any of the cluster is compressed.
 */
static long host_keep_from_cores(struct span pages)
{
	const struct span clusters = span_around(pages, cluster_size());

	for_each_cold_range_in(range, pages) {
		if (range->is_withheld)
			host_fetch(span_common(clusters, cold_range_span(range)));
	}
	return host_advise(pages, MADV_DONTDUMP);
}

static long host_advise_locked(struct span pages, int advice)
{
	/* While none is withheld, the service may be unmapping its ranges, so they must not be read. */
	const bool is_any_withheld = registration.withheld & ~REGISTRATION_FORKING;

	lock_assert_held(&cold_ranges_lock);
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

static bool host_may_meet_cold_service(struct span pages)
{
	/* A raw fork's child has no cold service, but may have inherited the lock as held. */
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

	if (!host_may_meet_cold_service(pages))
		return host_advise((struct span){ start, size }, advice);
	/* A signal handler might reenter, or fork and so wait for the service to get the lock. */
	sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &blocked, sizeof(all));
	lock_acquire(&cold_ranges_lock);
	result = host_advise_locked(pages, advice);
	lock_release(&cold_ranges_lock);
	sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof(blocked));
	return result;
}
