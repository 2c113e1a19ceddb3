/* SPDX-License-Identifier: MIT */
/* Registers and withholds cold ranges, and releases them. */
#include "cold/registration.h"

#include "base/kernel/mapping.h"
#include "cold/advice.h"
#include "region/adoption.h"
#include "region/pool.h"
#include "uffd/owners.h"

/* Each run splits a mapping, and the host needs most of the 65,530 that it may have. */
#define RUNS_MAX 12288

/* No mapping is taken to have grown by more. */
#define GROWTH_MAX (1024 * GIB)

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
}

static void registration_note_unregistered(struct cold_range *range, struct span pages)
{
	bool is_any_left = false;

	for_each_cluster_of(cluster, range) {
		cluster->registered = pageset_without(cluster->registered,
						      cold_range_pages(range, cluster, pages));
		is_any_left |= cluster->registered != 0;
	}
	registration_note_registered(range, is_any_left);
}

struct pagesets registration_pages(const struct cold_range *range)
{
	struct pagesets pages = { 0 };

	for_each_cluster(index)
		pages.of[index] = range->clusters[index].registered;
	return pages;
}

/* A child inherits the pool's record of the adoption, so that ends before a child can be made. */
static void registration_end_withholding(struct cold_range *range)
{
	if (!range->is_registered && cold_range_is_pooled(range))
		adoption_end(range->start);
	registration.withheld -= range->is_withheld;
	range->is_withheld = false;
}

void registration_withhold(struct cold_range *range)
{
	registration.withheld += !range->is_withheld;
	range->is_withheld = true;
}

void registration_adopt(struct cold_range *range, struct span pages)
{
	if (cold_range_is_pooled(range))
		adoption_begin(range->start);
	registration_withhold(range);
	for_each_cluster_of(cluster, range)
		cluster->registered |= cold_range_pages(range, cluster, pages);
	registration_note_registered(range, true);
}

/*
 * The kernel passes over holes, and whatever is mapped there later is not registered. But if one mapping covers
 * @pages afterwards, it is the registered one, or else an announcement is on its way that stops every move.
 */
static int registration_register(struct cold_range *range, struct span pages)
{
	const int result = owners_register_if_free(&registration.faults.uffd, pages);

	if (!result && mapping_covers(pages))
		registration_adopt(range, pages);
	else if (!result)
		uffd_unregister(&registration.faults.uffd, pages);
	/* These two mean that the mapping is another userfaultfd's, or of the wrong kind. */
	return result == -EBUSY || result == -EINVAL ? 0 : result;
}

static int registration_insist(struct cold_range *range, struct span pages)
{
	unsigned int failures = 0;
	int result;

	while ((result = registration_register(range, pages)) &&
	       retry_again(&failures, result, RETRY_BRIEF))
		;
	return result;
}

static int registration_register_run(struct cold_range *range, struct span run,
				     const struct pagesets *wanted,
				     int (*enter)(struct cold_range *range, struct span pages))
{
	int result = 0;

	while (!result && pagesets_have_any(wanted, range->start, run)) {
		const struct span mapping = mapping_longest_head(run, mapping_covers);

		if (pagesets_have_any(wanted, range->start, mapping))
			result = enter(range, mapping);
		run = span_between(span_end(mapping), span_end(run));
	}
	return result;
}

int registration_begin(struct cold_range *range, const struct pagesets *area,
		       struct pagesets *wanted)
{
	struct pagesets rest = { 0 };
	int result = 0;

	cold_ranges_assert_locked();
	if (!range->is_registered && registration.runs >= RUNS_MAX &&
	    !registration_neighbours(range))
		return -ENOSPC;
	if (!range->is_registered && cold_range_is_pooled(range)) {
		if (!lock_try(&pool.lock))
			return -EAGAIN;
		adoption_begin(range->start);
		lock_release(&pool.lock);
	}
	for_each_cluster(index)
		rest.of[index] =
			pageset_without(area->of[index], range->clusters[index].registered);
	for_each_run_in_unit(run, &rest, range->start)
		result = result ?:
				  registration_register_run(range, run, wanted,
							    registration_register);
	for_each_cluster(index)
		wanted->of[index] &= range->clusters[index].registered;
	return result;
}

/* A thread that has vanished may have been unmapping some of a run, or mapping something else there. */
int registration_renew(struct cold_range *range)
{
	const struct pagesets before = registration_pages(range);
	int result = 0;

	registration_note_unregistered(range, cold_range_span(range));
	for_each_cluster(index)
		range->clusters[index].discarding = 0;
	for_each_run_in_unit(run, &before, range->start) {
		struct pagesets kept = { 0 };

		for_each_cluster(index)
			kept.of[index] = cluster_away(&range->clusters[index]);
		result =
			result ?: registration_register_run(range, run, &kept, registration_insist);
	}
	return result;
}

static bool registration_has_page(const char *page)
{
	struct cold_range *range = cold_range_find(page);
	const struct cluster *cluster = range ? cold_range_cluster(range, page) : NULL;

	return cluster &&
	       (cluster->registered &
		cold_range_pages(range, cluster, (struct span){ (char *)page, geometry_page() }));
}

void registration_drop_growth(struct cold_range *range)
{
	const struct pagesets pages = registration_pages(range);
	const size_t page = geometry_page();

	for_each_run_in_unit(run, &pages, range->start) {
		const struct span last = { span_end(run) - page, page };
		struct span growth;

		if (registration_has_page(span_end(run)) ||
		    !mapping_covers((struct span){ last.start, 2 * page }))
			continue;
		growth = mapping_longest_head((struct span){ span_end(run), GROWTH_MAX },
					      mapping_covers);
		/* It may have merged with a registered neighbour. */
		for_each_cold_range_in(other, growth) {
			const struct pagesets others = registration_pages(other);
			const struct span first =
				pagesets_next_run(&others, other->start,
						  other == range ? growth.start : other->start);

			if (first.size && span_contains(growth, first.start))
				growth = span_between(growth.start, first.start);
		}
		if (!uffd_unregister(&registration.faults.uffd, growth) &&
		    advice_is_ours(range, last.start))
			sys_advise(growth, MADV_DOFORK);
	}
}

void registration_release(struct cold_range *range)
{
	faults_assert_own_thread(&registration.faults);
	ASSERT(!cold_range_away_size(range));
	if (registration.is_forking || clock_now() < range->release_after ||
	    !cold_ranges_try_lock())
		return;
	if (!cold_range_is_pooled(range))
		registration_drop_growth(range);
	if (advice_lift(range)) {
		const struct pagesets pages = registration_pages(range);

		/* Pages that stay registered only go on faulting. */
		for_each_run_in_unit(run, &pages, range->start) {
			if (!uffd_unregister(&registration.faults.uffd, run))
				registration_note_unregistered(range, run);
		}
		registration_end_withholding(range);
	}
	cold_ranges_unlock();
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
	registration_note_unregistered(range, span);
	if (range->is_registered)
		return;
	range->release_after = 0;
	/* The advice may have been given just after the new mapping was made. */
	registration_release(range);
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
	REQUIRE(withheld == registration.withheld);
	return stored_size;
}
