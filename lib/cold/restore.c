/* SPDX-License-Identifier: MIT */
/*
 * Puts pages back. A quarantined page is moved, or copied if the host has since locked or protected
 * its place.
 */
#include "cold/restore.h"

#include <errno.h>

#include "cold/compressor.h"
#include "cold/loan.h"
#include "cold/proxy.h"
#include "cold/quarantine.h"
#include "cold/registration.h"

/* How long a thread may wait for a page that may be held and cannot be moved, before it is copied. */
#define HELD_PATIENCE SECOND

/*
 * An announced change stops every move until its thread runs again. Such a wait is therefore not
 * ended by time alone, but once this many more changes have come, or shortly before the last try.
 */
#define HELD_CHANGES 1000
#define HELD_TRIES (RETRY_LONG * 3 / 4)

struct span restore_under_way;

static const char *awaited_unit;
static bool is_change_in_the_way; /* of the last held page that would not move */

static void restore_note(struct cold_range *range, struct cluster *cluster, struct span pages)
{
	const pageset back = cold_range_pages(range, cluster, pages);

	counter_add(COUNTER_COLD_RESTORED_BYTES, pageset_size(cluster->compressed & back));
	loan_lend(cluster, cluster->compressed & back);
	cluster_forget(cluster, back);
	if (back)
		registration.faults.failures = 0;
}

/* A page's place is not empty. The host may have made a guard there, which counts as a discard. */
static void restore_expect_guard(char *page)
{
	if (presence_has_page(page))
		proxy_abort("a cold page has been replaced behind Fallow's back", NULL);
}

/* Pages move only between mappings that are both locked, or both not. */
static void restore_move_locked(struct span to, char *from, size_t *done)
{
	if (sys_call(SYS_mlock2, from, to.size, MLOCK_ONFAULT))
		return;
	uffd_move(&registration.faults.uffd, to, from, done);
	sys_call(SYS_munlock, from, to.size);
}

/* Returns how many bytes have moved. */
static size_t restore_move_held(struct span to, char *from)
{
	size_t done;

	uffd_move(&registration.faults.uffd, to, from, &done);
	/* The rest goes page by page, since it may lie in several mappings. */
	for (size_t moved = 1; moved && done < to.size; done += moved) {
		const struct span page = { to.start + done, geometry_page() };
		const int result = uffd_move(&registration.faults.uffd, page, from + done, &moved);

		is_change_in_the_way = result == -EAGAIN;
		if (result == -EINVAL)
			restore_move_locked(page, from + done, &moved);
	}
	return done;
}

static char *restore_quarantine_of(const struct cold_range *range, const struct cluster *cluster,
				   pageset run)
{
	return quarantine_of_cluster(range, cluster) + pageset_offset(run, cluster->taken);
}

bool restore_held(struct cold_range *range, struct cluster *cluster)
{
	if (!cluster->may_be_held)
		return true;
	for_each_run(run, cluster->quarantined) {
		struct span back = pageset_span(run, cold_range_cluster_start(range, cluster));

		back.size = restore_move_held(back, restore_quarantine_of(range, cluster, run));
		restore_note(range, cluster, back);
	}
	return !cluster->quarantined;
}

static bool restore_is_patient(struct cold_range *range)
{
	bool is_patient;

	if (!range->awaited_since) {
		range->awaited_since = clock_now();
		range->changes_before = registration.changes;
	}
	is_patient = clock_now() - range->awaited_since < HELD_PATIENCE ||
		     (is_change_in_the_way &&
		      registration.changes - range->changes_before < HELD_CHANGES &&
		      registration.faults.failures < HELD_TRIES);
	awaited_unit = is_patient ? range->start : NULL;
	return is_patient;
}

bool restore_is_awaited_elsewhere(const struct cold_range *other)
{
	const struct cold_range *range = awaited_unit ? cold_range_find(awaited_unit) : NULL;

	if (!range || range == other || !range->awaited_since)
		return false;
	for_each_cluster_of(cluster, range) {
		if (cluster->may_be_held && cluster->quarantined)
			return true;
	}
	return false;
}

static int restore_run(struct cold_range *range, struct cluster *cluster, struct span to,
		       char *from, bool may_move)
{
	size_t done = 0, most = to.size;
	int result = 0;

	restore_under_way = to;
	if (may_move)
		uffd_move(&registration.faults.uffd, to, from, &done);
	while (!result && done < to.size) {
		const struct span part = { to.start + done, size_min(to.size - done, most) };
		size_t copied;

		result = faults_copy(&registration.faults, part, from + done, &copied);
		done += copied;
		if (result == -EEXIST) {
			restore_expect_guard(to.start + done);
			done += geometry_page();
			result = 0;
		} else if (result == -ENOENT && part.size > geometry_page()) {
			/* The run may lie in two mappings. */
			most = geometry_page();
			result = 0;
		}
	}
	restore_note(range, cluster, (struct span){ to.start, done });
	atomic_signal_fence(memory_order_seq_cst);
	restore_under_way.size = 0;
	return result;
}

int restore_pages(struct cold_range *range, struct cluster *cluster, pageset pages,
		  enum cold_store_access access)
{
	char *const start = cold_range_cluster_start(range, cluster);
	int result;

	faults_assert_own_thread(&registration.faults);
	if (!restore_held(range, cluster) && (cluster->quarantined & pages) &&
	    restore_is_patient(range))
		return -EAGAIN;
	for_each_run(run, cluster->quarantined & pages) {
		result = restore_run(range, cluster, pageset_span(run, start),
				     restore_quarantine_of(range, cluster, run), true);
		if (result)
			return result;
	}
	for_each_run(run, cluster->compressed & pages) {
		result = restore_run(range, cluster, pageset_span(run, start),
				     compressor_unpack(cluster, run, access) +
					     pageset_offset(run, cluster->stored),
				     false);
		if (result)
			return result;
	}
	return 0;
}

int restore_range(struct cold_range *range)
{
	for_each_cluster_of(cluster, range) {
		const int result = restore_pages(range, cluster, PAGESET_ALL, COLD_STORE_IN_ORDER);

		if (result)
			return result;
	}
	return 0;
}

/* A wait that was left from an earlier probe would cut the next one short, and a held page be copied. */
void restore_check(void)
{
	for_each_cold_range(range) {
		REQUIRE(!range->awaited_since || range->awaited_since >= range->probe_start);
		REQUIRE(range->changes_before <= registration.changes);
	}
}
