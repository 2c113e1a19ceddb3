// SPDX-License-Identifier: MIT
/*
 * Answers faults on cold pages, and follows the host's changes to them. A fault brings back one page,
 * so that a hot object keeps no more than its own. It brings more when that looks cheaper: to a
 * sequential stream, to a cluster that is mostly hot, and to a program that does little but fault.
 */
#include "cold/source.h"

#include "base/probe.h"
#include "cold/budget.h"
#include "cold/loan.h"
#include "cold/quarantine.h"
#include "cold/registration.h"
#include "cold/remap.h"
#include "cold/restore.h"

/* What a fault costs the program beyond the service's own time: two threads must be woken. */
#define ROUND_TRIP (40 * MICROSECOND)

#define HOT_PAGES_MAX 6
#define STORM_GAP MILLISECOND
#define AHEAD_MAX (2 * MIB)

/* A probe is given up once this share of its unit is hot, unless it is one of the rare later ones. */
#define HOT_SHARE 8
#define EARLY_BACKOFF 2

uint64_t cold_source_last_miss;
static uint64_t last_unpack;

/* A stream's window starts at one page, and each fault that continues the stream doubles it. */
void cold_source_init(struct fault_service *faults)
{
	faults->read_ahead.bounds = (struct read_ahead_bounds){ .granule = geometry_page(),
								.percent = 200,
								.most = AHEAD_MAX,
								.slack = 2 * cluster_size(),
								.streams = READ_AHEAD_STREAMS_MAX };
	last_unpack = cold_source_last_miss = 0;
}

static bool cold_source_is_probe_lost(const struct cold_range *range, const struct cluster *cluster)
{
	size_t hot = 0;

	for_each_cluster_of(each, range)
		hot += pageset_size(each->hot);
	return cluster->backoff <= EARLY_BACKOFF && hot > geometry_unit() / HOT_SHARE;
}

static int cold_source_give_up_probe(struct cold_range *range)
{
	int result = 0;

	for_each_cluster_of(cluster, range) {
		cluster->stay = ADOPTION_STAY_IN_USE;
		cold_budget_note_hot(cluster, cluster->quarantined);
		result = restore_pages(range, cluster, cluster->quarantined, COLD_STORE_RANDOM);
		if (result)
			break;
	}
	return result;
}

/* Whether the cluster is mostly hot, or the program does little but fault. */
static bool cold_source_wants_cluster(struct cluster *cluster, pageset missed)
{
	const uint64_t before = last_unpack;

	if (cluster->compressed & missed)
		last_unpack = clock_now();
	if (bits_count(cluster->hot) <= HOT_PAGES_MAX)
		return (cluster->compressed & missed) && last_unpack - before < STORM_GAP;
	cold_budget_note_hot(cluster, PAGESET_ALL);
	return true;
}

static int cold_source_restore(struct read_ahead *ahead, struct cold_range *range, struct span page)
{
	struct cluster *cluster = cold_range_cluster(range, page.start);
	struct read_ahead_stream *const stream = read_ahead_open(ahead, page.start, 0);
	const struct span part = read_ahead_take(stream, cluster_size());
	const enum cold_budget_state state = cold_budget_state();
	const pageset missed = cold_range_pages(range, cluster, page);
	pageset wanted = cold_range_pages(range, cluster, part);

	cluster->stay = ADOPTION_STAY_IN_USE;
	cold_budget_note_hot(cluster, wanted);
	if ((cluster->quarantined & missed) &&
	    (state == COLD_BUDGET_THRASHING || cold_source_is_probe_lost(range, cluster)))
		return cold_source_give_up_probe(range);
	if (!loan_is_tight() &&
	    (cold_source_wants_cluster(cluster, missed) || state != COLD_BUDGET_IN_CREDIT))
		wanted = PAGESET_ALL;
	if (wanted == PAGESET_ALL) {
		/* A stream's next fault will then be beyond the cluster. */
		stream->next = cold_range_cluster_start(range, cluster + 1);
		stream->window = span_hull(stream->window, span_between(page.start, stream->next));
	}
	return restore_pages(range, cluster, wanted,
			     part.size > page.size ? COLD_STORE_IN_ORDER : COLD_STORE_RANDOM);
}

/* The range's other holes get the page of zeros too, after which the kernel serves them unaided. */
static int cold_source_fill_holes(struct fault_service *faults, struct cold_range *range,
				  struct span page)
{
	struct presence presence;
	const bool has_any_away = cold_range_away_size(range);
	size_t done;

	presence_read(&presence, range->start);
	for_each_cluster(index) {
		struct cluster *cluster = &range->clusters[index];
		const pageset holes = pageset_without(
			presence.missing.of[index] & cluster->registered, cluster_away(cluster));

		cluster->discarding = pageset_without(cluster->discarding, holes);
		for_each_run(run, has_any_away ? holes : 0)
			faults_copy(faults,
				    pageset_span(run, cold_range_cluster_start(range, cluster)),
				    NULL, &done);
	}
	return faults_copy(faults, page, NULL, &done);
}

int cold_source_fault(struct fault_service *faults, struct span page)
{
	struct cold_range *range = cold_range_find(page.start);
	const struct cluster *cluster = range ? cold_range_cluster(range, page.start) : NULL;
	bool is_away;
	size_t done;
	int result;

	PROBE1(cold_fault, page.start);
	/* The fault is stale, or else where the host has remapped part of a range. */
	if (!cluster || !(cluster->registered & cold_range_pages(range, cluster, page)))
		return uffd_zero(&faults->uffd, page, &done);
	is_away = cluster_away(cluster) & cold_range_pages(range, cluster, page);
	result = is_away ? cold_source_restore(&faults->read_ahead, range, page) :
			   cold_source_fill_holes(faults, range, page);
	quarantine_tidy_and_collapse(range);
	if (is_away)
		cold_source_last_miss = clock_now();
	return result;
}

/* The program has lost the time before the fault was read as well. */
void cold_source_answered(UNUSED const char *address, UNUSED uint64_t taken)
{
	cold_budget_charge(clock_now() - registration.faults.looked_at + ROUND_TRIP);
}

/* After a discard the range stays registered for now, so that the service sees when the pages have gone. */
static void cold_source_note_change(struct cold_range *range, const struct uffd_message *message)
{
	const struct span span = span_common(message->span, cold_range_span(range));

	for_each_cluster_of(cluster, range) {
		const pageset pages = cold_range_pages(range, cluster, span);

		cluster->discarding =
			message->event == UFFD_DISCARDING ?
				cluster->discarding |
					pageset_without(pages, cluster_away(cluster)) :
				pageset_without(cluster->discarding, pages);
		cluster->hot = pageset_without(cluster->hot, pages);
		cluster_forget(cluster, pages);
	}
	range->was_full = false;
	cold_range_publish(range);
	/* After MREMAP_DONTUNMAP the source is still registered, and is otherwise announced as unmapped next. */
	if (message->event == UFFD_REMAPPED)
		return;
	if (message->event == UFFD_UNMAPPED) {
		registration_note_unmapped(range, span);
	} else if (span.size < message->span.size) {
		registration_delay_release(range);
	} else if (restore_is_awaited_elsewhere(range)) {
		/* Threads that discard in turn can block every move. Once released, they go unannounced. */
		restore_range(range);
		quarantine_tidy(range);
	}
}

void cold_source_changed(UNUSED struct fault_service *faults, const struct uffd_message *message)
{
	registration.changes++;
	cold_budget_charge(ROUND_TRIP);
	if (message->event == UFFD_REMAPPED)
		remap_follow(message->span, message->destination);
	for_each_cold_range_in(range, message->span)
		cold_source_note_change(range, message);
}

void cold_source_read_ahead(struct fault_service *faults, struct read_ahead_stream *stream)
{
	const struct span part = read_ahead_take(stream, cluster_size());
	struct cold_range *range = cold_range_find(part.start);
	struct cluster *cluster = range ? cold_range_cluster(range, part.start) : NULL;
	const pageset pages =
		range ? cluster_away(cluster) & cold_range_pages(range, cluster, part) : 0;

	if (!pages)
		return;
	cluster->stay = ADOPTION_STAY_IN_USE;
	cold_budget_note_hot(cluster, pages);
	restore_pages(range, cluster, pages, COLD_STORE_IN_ORDER);
	quarantine_tidy_and_collapse(range);
	/* A program that reads in order is seldom slower than this, and so has been waiting. */
	cold_budget_charge(clock_now() - faults->looked_at);
	faults->looked_at = clock_now();
}
