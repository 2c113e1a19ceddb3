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

#include "base/probe.h"
#include "cold/advice.h"
#include "cold/budget.h"
#include "cold/conceal.h"
#include "cold/cow.h"
#include "cold/refcount.h"
#include "cold/registration.h"

/* Each quarantine may be a mapping of its own. */
#define QUARANTINES_MAX 4096

/* Quarantines take at most this share of a limit on address space. The host needs the rest. */
#define LIMIT_SHARE 16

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

static bool quarantine_has_room(void)
{
	struct rlimit all = { RLIM_INFINITY, RLIM_INFINITY }, data = all;

	sys_call(SYS_prlimit64, 0, RLIMIT_AS, NULL, &all);
	sys_call(SYS_prlimit64, 0, RLIMIT_DATA, NULL, &data);
	return quarantine_count < QUARANTINES_MAX &&
	       quarantine_count * quarantine_size() <=
		       size_min(all.rlim_cur, data.rlim_cur) / LIMIT_SHARE;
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
	for_each_cluster_of(cluster, range)
		cluster->taken = 0;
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

/* See cow.h. The range is not registered, so these write faults cannot wait for the service itself. */
static void quarantine_unshare_pages(struct cold_range *range, const struct presence *presence)
{
	ASSERT(range->is_withheld && !range->is_registered);
	range->shared_size = presence->shared_size;
	range->has_cow_pages = range->unshare_is_put_off = false;
	if (!cow_has_begun())
		return;
	range->unshare_is_put_off = !cow_may_unshare(cold_range_span(range));
	if (range->unshare_is_put_off)
		return;
	if (pagesets_size(&presence->own) == geometry_unit() &&
	    !sys_advise(cold_range_span(range), MADV_POPULATE_WRITE))
		return;
	for_each_cluster(index) {
		const struct cluster *cluster = &range->clusters[index];

		for_each_run(run, pageset_without(presence->own.of[index], cluster->discarding))
			sys_advise(pageset_span(run, cold_range_cluster_start(range, cluster)),
				   MADV_POPULATE_WRITE);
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
	struct presence presence = { 0 };
	int result = 0;

	/* EINVAL means that the range is locked, and so must not be collapsed afterwards either. */
	if (sys_advise((struct span){ range->start, geometry_page() }, MADV_COLD) == -EINVAL)
		range->was_full = false;
	if (!presence_is_huge(range->start))
		result = presence_read(&presence, range->start);
	for_each_cluster(index)
		wanted->of[index] &= presence.own.of[index];
	return result;
}

static int quarantine_take(struct cold_range *range, const struct pagesets *wanted,
			   const struct refcount_method *method)
{
	const uint64_t began = clock_now();
	struct pagesets allowed = *wanted;
	size_t taken = 0;
	int result = quarantine_split_source(range, &allowed);

	if (!result)
		result = advice_apply(range, &allowed);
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

bool quarantine_fill(struct cold_range *range, const struct pagesets *wanted,
		     const struct presence *presence)
{
	const struct refcount_method *method = refcount_choose_method();
	int result;

	lock_assert_held(&cold_ranges_lock);
	ASSERT(!range->quarantine);
	range->was_full = false;
	if (!method || registration_withhold(range))
		return true;
	if (!range->is_registered)
		quarantine_unshare_pages(range, presence);
	range->was_full = pagesets_size(wanted) == geometry_unit();
	if (!(result = quarantine_open(range)) && !(result = registration_begin(range)))
		result = quarantine_take(range, wanted, method);
	quarantine_unregister(range);
	range->was_full &= !result || cold_range_has_quarantined(range);
	return result != -EAGAIN && !(range->has_cow_pages && cow_is_in_flux());
}

void quarantine_tidy(struct cold_range *range)
{
	cold_range_publish(range);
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
	if (range->was_full && !range->is_registered) {
		range->was_full = false;
		sys_advise(cold_range_span(range), MADV_COLLAPSE);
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
