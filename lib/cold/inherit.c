/* SPDX-License-Identifier: MIT */
/* The service may have been at any step of putting a page back as the child was made. */
#include "cold/inherit.h"

#include "base/counters.h"
#include "cold/advice.h"
#include "cold/compressor.h"
#include "cold/loan.h"
#include "cold/presence.h"
#include "cold/quarantine.h"
#include "cold/registration.h"
#include "cold/restore.h"
#include "region/sparse.h"

/* The pages that must be back for a fork: those that may be held, and an entry that the host's advice has split since. */
static pageset inherit_misfits(const struct cluster *cluster)
{
	const pageset advised = cluster->advised;
	const bool is_split =
		cluster->stored &&
		(cold_store_is_private(cluster->entry) ? cluster->compressed & advised :
							 pageset_without(cluster->stored, advised));

	return (pageset)((is_split ? cluster->compressed : 0) |
			 (cluster->may_be_held ? cluster->quarantined : 0));
}

bool inherit_begin_fork(int files[SPILL_FILES_MAX])
{
	bool is_ready;

	loan_close();
	for_each_cold_range(range) {
		for_each_cluster_of(cluster, range) {
			while (inherit_misfits(cluster)) {
				faults_note_try(&registration.faults,
						restore_pages(range, cluster,
							      inherit_misfits(cluster),
							      COLD_STORE_IN_ORDER));
				faults_step(&registration.faults);
			}
		}
		quarantine_tidy(range);
	}
	registration.is_forking = true;
	is_ready = cold_store_begin_fork();
	is_ready &= spill_begin_fork(files);
	for_each_cold_range(range) {
		if (range->is_registered && !cold_range_is_pooled(range))
			registration_drop_growth(range);
		is_ready &= !range->is_withheld ||
			    (advice_repeat(range, MADV_DOFORK) && quarantine_begin_fork(range));
	}
	return is_ready;
}

static bool inherit_try_to_withhold(void)
{
	bool is_done = cold_store_end_fork();

	for_each_cold_range(range)
		is_done &= !range->is_withheld ||
			   (advice_repeat(range, MADV_DONTFORK) && quarantine_end_fork(range));
	return is_done;
}

/* Only a want of memory stands in the way. */
static void inherit_withhold(void)
{
	for (unsigned int failures = 0;
	     !inherit_try_to_withhold() && retry_again(&failures, -EAGAIN, RETRY_BRIEF);)
		;
}

void inherit_end_fork(void)
{
	inherit_withhold();
	spill_end_fork();
	registration.is_forking = false;
}

/* The store counts only the entries that are claimed, so these are not removed from it. */
static void inherit_drop(struct cluster *cluster, pageset pages)
{
	cluster->quarantined = pageset_without(cluster->quarantined, pages);
	cluster->compressed = pageset_without(cluster->compressed, pages);
	if (!cluster->compressed)
		cluster->checksum = cluster->stored = 0;
}

/* Finds the pages that are away but whose places are not empty. Returns whether the unit has no hole at all. */
static bool inherit_find_filled(const struct cold_range *range, struct pagesets *filled)
{
	const struct pagesets registered = registration_pages(range);
	struct presence presence = { 0 };

	if (cold_range_away_size(range))
		presence_read_some(&presence, range->start, &registered);
	for_each_cluster(index)
		filled->of[index] = presence.own.of[index] & cluster_away(&range->clusters[index]);
	return pagesets_size(&presence.own) == geometry_unit();
}

/* Those of @pages that may have been written. */
static pageset inherit_written(char *cluster, pageset pages)
{
	for (pageset rest = pages; rest; rest ^= pageset_first(rest)) {
		const struct span page = pageset_span(pageset_first(rest), cluster);

		if (!sys_is_readable((const void *)page.start) || sparse_is_zero(page))
			pages ^= pageset_first(rest);
	}
	return pages;
}

/* Until a child has registered a unit, khugepaged may fill its holes with zeros. That is no touch. */
static void inherit_range(struct cold_range *range)
{
	struct pagesets filled;
	bool is_collapsed;

	for_each_cluster_of(cluster, range)
		inherit_drop(cluster, pageset_without(PAGESET_ALL, cluster->advised));
	is_collapsed = inherit_find_filled(range, &filled) && presence_may_be_huge(range->start);
	for_each_cluster_of(cluster, range) {
		pageset present = filled.of[cluster - range->clusters];

		if (is_collapsed)
			present =
				inherit_written(cold_range_cluster_start(range, cluster), present);

		inherit_drop(cluster,
			     present & cold_range_pages(range, cluster, restore_under_way));
		if (present & cluster_away(cluster))
			message_abort_plainly(
				"this child has touched a cold page before Fallow could supply it",
				NULL);
		if (cluster->stored)
			cold_store_claim(cluster->entry);
		counter_add(COUNTER_COLD_BYTES, pageset_size(cluster->compressed));
	}
	quarantine_inherit(range);
}

void inherit_records(const int files[SPILL_FILES_MAX])
{
	presence_close();
	quarantine_reset_in_child();
	compressor_inherit();
	spill_inherit(files);
	cold_store_begin_inheriting();
	for_each_cold_range(range)
		inherit_range(range);
	cold_store_end_inheriting();
	restore_under_way.size = 0;
	inherit_withhold();
}

/*
 * A discard of registered pages would wait for the service. All are unregistered for it, since a renewal records only
 * the mappings that have a page away.
 */
static int inherit_register(struct cold_range *range)
{
	for (struct pagesets filled, registered;;) {
		int result = registration_renew(range);

		if (result)
			return result;
		inherit_find_filled(range, &filled);
		if (!pagesets_size(&filled))
			return 0;
		registered = registration_pages(range);
		for_each_run_in_unit(run, &registered, range->start)
			result = result ?: uffd_unregister(&registration.faults.uffd, run);
		for_each_run_in_unit(run, &filled, range->start)
			result = result ?: sys_advise(run, MADV_DONTNEED);
		if (result)
			return result;
	}
}

int inherit_ranges(void)
{
	for_each_cold_range(range) {
		const int result = range->is_registered ? inherit_register(range) : 0;

		if (result)
			return result;
		for_each_cluster_of(cluster, range)
			cluster_forget(cluster, pageset_without(PAGESET_ALL, cluster->registered));
	}
	return 0;
}
