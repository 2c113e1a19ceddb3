/* SPDX-License-Identifier: MIT */
/*
 * Opens, fills and closes quarantines. The kernel moves no page that is pinned or shared, nor
 * between mappings that differ in their locks or protection. So such pages stay where they are,
 * with no test.
 *
 * A quarantine is two units long. The pages of each half of a range are packed at the start of one
 * of them, as refcount_shows_no_holds() needs.
 */
#include "cold/quarantine.h"

#include <sys/resource.h>

#include "base/kernel/own.h"
#include "base/kernel/proc.h"
#include "base/probe.h"
#include "cold/advice.h"
#include "cold/budget.h"
#include "cold/conceal.h"
#include "cold/cow.h"
#include "cold/obstacle.h"
#include "cold/pins.h"
#include "cold/refcount.h"
#include "cold/registration.h"
#include "service/service.h"

/* Each quarantine may be a mapping of its own. */
#define QUARANTINES_MAX 4096

/* Quarantines take at most this share of a limit on address space, or of what may yet be committed. The host needs the rest. */
#define LIMIT_SHARE 16

#define STRICT_OVERCOMMIT 2

#define HALVES 2

static size_t quarantine_count;

static size_t quarantine_size(void)
{
	return HALVES * geometry_unit();
}

static size_t quarantine_half_clusters(void)
{
	return cluster_count() / HALVES;
}

char *quarantine_of_cluster(const struct cold_range *range, const struct cluster *cluster)
{
	const size_t index = (size_t)(cluster - range->clusters);
	const size_t half = index / quarantine_half_clusters();
	char *pages = range->quarantine + half * geometry_unit();

	for (size_t before = half * quarantine_half_clusters(); before < index; before++)
		pages += pageset_size(range->clusters[before].taken);
	return pages;
}

/* How much more the machine lets its processes map, were there no quarantine. */
static uint64_t quarantine_commit_room(void)
{
	uint64_t mode, limit, committed;

	if (!proc_read_number("/proc/sys/vm/overcommit_memory", "", &mode) ||
	    mode != STRICT_OVERCOMMIT ||
	    !proc_read_number("/proc/meminfo", "CommitLimit:", &limit) ||
	    !proc_read_number("/proc/meminfo", "Committed_AS:", &committed))
		return UINT64_MAX;
	return size_excess(limit, committed) * KIB + quarantine_count * quarantine_size();
}

/* A proxy has only a copy of the host's, and may not always ask for those. */
static uint64_t quarantine_limit(int resource)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	if (sys_call(SYS_prlimit64, registration.faults.thread.id, resource, NULL, &limit))
		sys_call(SYS_prlimit64, 0, resource, NULL, &limit);
	return limit.rlim_cur;
}

static bool quarantine_has_room(void)
{
	return quarantine_count < QUARANTINES_MAX &&
	       quarantine_count * quarantine_size() <=
		       size_min(
			       size_min(quarantine_limit(RLIMIT_AS), quarantine_limit(RLIMIT_DATA)),
			       quarantine_commit_room()) /
			       LIMIT_SHARE;
}

static struct span quarantine_span(const struct cold_range *range)
{
	return (struct span){ range->quarantine, quarantine_size() };
}

/* It is registered only for the moves: the service would wait on itself to read or unmap it. */
static void quarantine_unregister(struct cold_range *range)
{
	if (range->quarantine_is_registered)
		range->quarantine_is_registered =
			uffd_unregister(&registration.faults.uffd, quarantine_span(range));
}

/* The kernel aligns a mapping of this size. */
static int quarantine_open(struct cold_range *range)
{
	struct span quarantine = { .size = quarantine_size() };
	int result = -ENOSPC;

	if (quarantine_has_room())
		result = sys_map_as(&quarantine, SYS_PLACE_ANYWHERE, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
	if (result)
		return result;
	quarantine_count++;
	range->quarantine = quarantine.start;
	range->probe_start = clock_now();
	range->awaited_since = 0;
	for_each_cluster_of(cluster, range) {
		cluster->taken = 0;
		cluster->stay = ADOPTION_STAY_HELD;
	}
	/* After mlockall() it would accept locked pages, and be full of zeros. */
	result = (int)sys_call(SYS_munlock, quarantine.start, quarantine.size);
	if (!result)
		result = sys_advise(quarantine, MADV_DONTNEED);
	if (!result)
		result = conceal_mapping(quarantine);
	if (!result)
		result = uffd_register(&registration.faults.uffd, quarantine);
	range->quarantine_is_registered = !result;
	return result;
}

/* See cow.h. In a registered range, populating could wait for the service itself. */
static void quarantine_unshare_pages(struct cold_range *range, const struct pagesets *wanted,
				     const struct presence *presence)
{
	ASSERT(range->is_withheld);
	range->has_cow_pages = range->unshare_is_put_off = false;
	if (!cow_has_begun() || !presence_is_exact())
		return;
	range->unshare_is_put_off = !cow_may_unshare(cold_range_span(range));
	if (range->unshare_is_put_off)
		return;
	if (!range->is_registered && pagesets_size(&presence->own) == geometry_unit() &&
	    pagesets_size(wanted) == geometry_unit() &&
	    !sys_advise(cold_range_span(range), MADV_POPULATE_WRITE))
		return;
	for_each_run_in_unit(run, wanted, range->start) {
		if (range->is_registered)
			cow_touch(run);
		else
			sys_advise(run, MADV_POPULATE_WRITE);
	}
}

/* Moves @pages, of one half, to *@end: the end of that half's pages in the quarantine. */
static int quarantine_move(struct cold_range *range, struct span pages, char **end)
{
	const struct span to = { *end, pages.size };
	const int result = uffd_move(&registration.faults.uffd, to, pages.start, &pages.size);

	*end += pages.size;
	for_each_cluster_of(cluster, range) {
		cluster->taken |= cold_range_pages(range, cluster, pages);
		cluster->quarantined = cluster->taken;
	}
	return result;
}

static int quarantine_take_cluster(struct cold_range *range, struct cluster *cluster,
				   pageset wanted, char **end)
{
	for (pageset run;
	     (run = pageset_first_run(pageset_without(wanted, cluster->quarantined)));) {
		const int result = quarantine_move(
			range, pageset_span(run, cold_range_cluster_start(range, cluster)), end);

		if (result == -EAGAIN)
			return result;
		range->has_cow_pages |= result == -EBUSY && range->unshare_is_put_off;
		/* These two errors concern one page. Any other concerns its whole mapping. */
		run = pageset_without(run, cluster->quarantined);
		if (result == -EBUSY || result == -ENOENT)
			run = pageset_first(run);
		cold_budget_note_hot(cluster, run);
		wanted = pageset_without(wanted, run);
	}
	return 0;
}

static int quarantine_take_half(struct cold_range *range, size_t half,
				const struct pagesets *wanted, const struct refcount_method *method)
{
	struct cluster *const first = &range->clusters[half * quarantine_half_clusters()];
	struct cluster *const last = first + quarantine_half_clusters() - 1;
	const struct span all = { cold_range_cluster_start(range, first),
				  geometry_unit() / HALVES };
	char *const start = quarantine_of_cluster(range, first);
	char *end = start;
	bool may_be_held;
	int result = 0;

	if (pagesets_size(wanted) == geometry_unit())
		result = quarantine_move(range, all, &end);
	for (struct cluster *cluster = first; result != -EAGAIN && cluster <= last; cluster++)
		result = quarantine_take_cluster(range, cluster,
						 wanted->of[cluster - range->clusters], &end);
	ASSERT(end == quarantine_of_cluster(range, last) + pageset_size(last->taken));
	may_be_held = end > start && !refcount_shows_no_holds(method, span_between(start, end));
	for (struct cluster *cluster = first; cluster <= last; cluster++)
		cluster->may_be_held = may_be_held;
	return result;
}

/*
 * Splits the range's huge page, since a probe takes small ones. The kernel does not split one that
 * is held, pinned, shared or locked, and none of it is taken then. Splitting puts the page of zeros
 * wherever the huge page was blank, and those pages are left too.
 */
static int quarantine_split_source(struct cold_range *range, struct pagesets *wanted)
{
	char *const first = pagesets_next_run(wanted, range->start, range->start).start;
	struct presence presence = { 0 };
	const bool was_huge = presence_is_huge(first);
	int result = 0;

	/* EINVAL means that the range is locked, and so must not be collapsed afterwards either. */
	if (sys_advise((struct span){ first, geometry_page() }, MADV_COLD) != -EINVAL)
		range->was_huge |= was_huge;
	if (!presence_is_huge(first))
		result = presence_read(&presence, range->start);
	for_each_cluster(index)
		wanted->of[index] &= presence.own.of[index];
	return result;
}

static int quarantine_take(struct cold_range *range, const struct scope_unit *unit,
			   const struct refcount_method *method)
{
	const uint64_t began = clock_now();
	const struct pagesets *wanted = &unit->pages;
	struct pagesets allowed = *wanted, area = unit->area;
	size_t taken = 0;
	int result;

	/* The quarantine itself may lie where the host had a mapping when those were listed. */
	scope_exclude_own(&area, range->start);
	pins_exclude(&allowed, range->start);
	for_each_cluster(index)
		allowed.of[index] &= area.of[index];
	result = registration_begin(range, &area, &allowed);
	if (!result && pagesets_size(&allowed))
		result = quarantine_split_source(range, &allowed);
	/* Fallow may have mapped something here just before the registration. It recorded that before touching it. */
	scope_exclude_own(&allowed, range->start);
	if (!result)
		result = advice_apply(range, &allowed, scope_is_preloaded);
	for (size_t index = 0; !result && index < cluster_count(); index++)
		cold_budget_note_hot(&range->clusters[index],
				     pageset_without(wanted->of[index], allowed.of[index]));
	for (size_t half = 0; !result && half < HALVES; half++)
		result = quarantine_take_half(range, half, &allowed, method);
	/* Or khugepaged might fill its holes. */
	sys_advise(quarantine_span(range), MADV_NOHUGEPAGE);
	for_each_cluster_of(cluster, range)
		taken += pageset_size(cluster->quarantined);
	counter_add(COUNTER_COLD_PROBED_BYTES, taken);
	PROBE2(cold_probe, range->start, taken);
	/* Each move interrupts the program's cores, for a part of the time that it takes. */
	cold_budget_charge((clock_now() - began) / 4);
	return result;
}

/* Either obstacle may come or go at any time. The supervisor warns of it. */
static const struct refcount_method *quarantine_choose_method(void)
{
	const struct refcount_method *method = refcount_choose_method();
	const enum adoption_obstacle obstacle = !method ? ADOPTION_HOLDS_UNSEEN :
						obstacle_swap_is_unsafe() ?
							  ADOPTION_UNSAFE_WITH_SWAP :
							  ADOPTION_NO_OBSTACLE;

	if (atomic_exchange(&adoption_control.obstacle, obstacle) != obstacle)
		service_request();
	return obstacle ? NULL : method;
}

bool quarantine_fill(struct cold_range *range, const struct scope_unit *wanted,
		     const struct presence *presence)
{
	const struct refcount_method *method = quarantine_choose_method();
	int result;

	cold_ranges_assert_locked();
	ASSERT(!range->quarantine);
	range->was_full = false;
	if (!method)
		return true;
	registration_withhold(range);
	quarantine_unshare_pages(range, &wanted->pages, presence);
	range->was_full = pagesets_size(&wanted->pages) == geometry_unit();
	result = quarantine_open(range) ?: quarantine_take(range, wanted, method);
	quarantine_unregister(range);
	range->was_full &= !result || cold_range_has_quarantined(range);
	return result != -EAGAIN && !(range->has_cow_pages && cow_is_in_flux());
}

void quarantine_tidy(struct cold_range *range)
{
	cold_range_publish(range);
	if (registration.is_forking)
		return;
	if (range->quarantine && !cold_range_has_quarantined(range)) {
		quarantine_unregister(range);
		if (!range->quarantine_is_registered && !sys_unmap(quarantine_span(range))) {
			range->quarantine = NULL;
			quarantine_count--;
		}
	}
	if ((range->is_registered || range->is_withheld) && !cold_range_away_size(range))
		registration_release(range);
	if (FALLOW_CHECKED)
		cold_range_check(range);
}

void quarantine_tidy_and_collapse(struct cold_range *range)
{
	quarantine_tidy(range);
	if (range->was_full && range->was_huge && !range->is_registered) {
		range->was_full = false;
		range->was_huge = sys_advise(cold_range_span(range), MADV_COLLAPSE) == -EAGAIN;
	}
}

void quarantine_collapse(struct cold_range *range, const struct presence *presence)
{
	range->was_full = !range->is_registered && pagesets_size(&presence->own) == geometry_unit();
	quarantine_tidy_and_collapse(range);
}

bool quarantine_begin_fork(struct cold_range *range)
{
	for_each_cluster_of(cluster, range)
		range->quarantine_is_inherited |= (cluster->quarantined & cluster->advised) != 0;
	return !range->quarantine_is_inherited || !sys_advise(quarantine_span(range), MADV_DOFORK);
}

bool quarantine_end_fork(struct cold_range *range)
{
	if (range->quarantine_is_inherited)
		range->quarantine_is_inherited = sys_advise(quarantine_span(range), MADV_DONTFORK);
	return !range->quarantine_is_inherited;
}

void quarantine_inherit(struct cold_range *range)
{
	range->quarantine_is_registered = false;
	if (range->quarantine && !range->quarantine_is_inherited) {
		own_remove(quarantine_span(range));
		range->quarantine = NULL;
	}
	if (!range->quarantine)
		return;
	quarantine_count++;
	for_each_cluster_of(cluster, range) {
		for_each_run(run, pageset_without(cluster->taken, cluster->quarantined))
			sys_advise((struct span){ quarantine_of_cluster(range, cluster) +
							  pageset_offset(run, cluster->taken),
						  pageset_size(run) },
				   MADV_DONTNEED);
	}
}

void quarantine_reset_in_child(void)
{
	quarantine_count = 0;
}

void quarantine_check(void)
{
	size_t count = 0;

	for_each_cold_range(range)
		count += range->quarantine != NULL;
	/* One that could not be unmapped still counts after its range has gone. */
	REQUIRE(count <= quarantine_count && quarantine_count <= QUARANTINES_MAX);
}
