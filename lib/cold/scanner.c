/* SPDX-License-Identifier: MIT */
/*
 * Scans the heap in steps of one probe or one cluster, so that no fault waits long. A trim is a
 * round without the delay.
 */
#include "cold/scanner.h"

#include "cold/budget.h"
#include "cold/compressor.h"
#include "cold/cow.h"
#include "cold/quarantine.h"
#include "cold/registration.h"
#include "cold/restore.h"
#include "cold/source.h"
#include "region/adoption.h"
#include "region/pool.h"
#include "region/reservation.h"

/* Rounds come this many times in a delay, unless just looking would take more than a share of a core. */
#define ROUNDS_PER_DELAY 4
#define LOOKING_SHARE 100
#define LOOKING_FREE MILLISECOND

/* A round pauses after a fault for this share of a delay. */
#define CALM_SHARE 128
#define CALM_MAX (4 * MILLISECOND)

#define MOMENT (100 * MICROSECOND)

/* After this many tries, pages that may be held and will not move back are left for the next round. */
#define RETURNS_MAX 5000

/* A trim stays with a unit until nothing is left to take, or it has probed this often. */
#define TRIM_PROBES 3

/* A probe that another thread hinders is not counted, but retried. That thread may be waiting for a core. */
#define TRIM_RETRY_INTERVAL MILLISECOND
#define TRIM_RETRIES_IN_A_ROW 500
#define TRIM_RETRIES_MAX 10000

static struct {
	bool is_under_way;
	size_t reservation;
	size_t offset;
	char *cursor; /* see scanner_survey() */
	uint64_t last_step;
	uint64_t next_step;
	uint64_t looking;	 /* time spent reading the page map in this round */
	size_t heap_size;	 /* found in this round */
	unsigned int probes;	 /* of this unit */
	unsigned int returns;	 /* likewise, failed tries at moving back what may be held */
	unsigned int hindrances; /* in a row */
	unsigned int retries;
	bool has_sized_unit;
	bool is_trim;
} scanner;

_Atomic bool scanner_checks_rounds = FALLOW_CHECKED;

void scanner_init(void)
{
	scanner = (typeof(scanner)){ .next_step =
					     clock_now() + cold_budget_delay() / ROUNDS_PER_DELAY };
}

static void scanner_begin_round(bool is_trim)
{
	scanner = (typeof(scanner)){ .is_under_way = true, .is_trim = is_trim };
	adoption_control.trims_begun += is_trim;
}

static void scanner_leave_unit(void)
{
	scanner.offset += geometry_unit();
	scanner.probes = 0;
	scanner.returns = 0;
	scanner.has_sized_unit = false;
	adoption_control.progress++;
}

/* Compresses one cluster. Returns false if none was left to try. */
static bool scanner_compress(struct cold_range *range)
{
	for_each_cluster_of(cluster, range) {
		if (!cluster->quarantined || cluster->may_be_held)
			continue;
		if (!compressor_compress(cluster, quarantine_of_cluster(range, cluster))) {
			range->was_full = false;
			return true;
		}
		cold_budget_note_hot(cluster, cluster->quarantined);
		return !restore_pages(range, cluster, cluster->quarantined, COLD_STORE_RANDOM);
	}
	return false;
}

static const struct region *scanner_region_at(const struct reservation *reservation,
					      const char *page)
{
	if (!span_contains((struct span){ reservation->base, relaxed_load(&reservation->size) },
			   page) ||
	    reservation_entry(reservation, page)->tag < REGION_TAG_FIRST_OWNED)
		return NULL;
	return reservation_region(reservation, page);
}

/*
 * Adds to @pages those of the unit at @start that are malloc's. Returns false if the pool's lock is
 * held. Units must come in rising order, since *@cursor carries a long region from one to the next.
 */
static bool scanner_survey(char *start, char **cursor, struct pagesets *pages)
{
	const struct span unit = { start, geometry_unit() };
	const struct reservation *reservation = reservation_of(start);
	const struct region *region;

	if (!lock_try(&pool.lock))
		return false;
	region = scanner_region_at(reservation, *cursor);
	for (char *at = unit.start; at < span_end(unit);) {
		if (!region || !span_contains(region->span, at))
			region = scanner_region_at(reservation, at);
		if (!region || !span_contains(region->span, at)) {
			at += geometry_page();
			continue;
		}
		if (region->space == REGION_SPACE_MALLOC)
			pagesets_add(pages, start, region->span);
		*cursor = region->span.start;
		at = span_end(region->span);
	}
	lock_release(&pool.lock);
	return true;
}

/* Leaves in @pages those that are worth probing. */
static void scanner_choose(struct cold_range *range, const struct presence *presence,
			   struct pagesets *pages)
{
	const uint64_t now = clock_now();

	for_each_cluster(index)
		pages->of[index] &= presence->own.of[index];
	for (size_t index = 0; range && index < cluster_count(); index++) {
		struct cluster *cluster = &range->clusters[index];

		cluster->discarding =
			pageset_without(cluster->discarding, presence->missing.of[index]);
		pages->of[index] = pageset_without(pages->of[index], cluster->discarding);
		if (!scanner.is_trim)
			pages->of[index] = pageset_without(pages->of[index],
							   cold_budget_hot_pages(cluster, now));
	}
}

/* Whether a child has left pages that could be unshared, were the range not registered. */
static bool scanner_was_left_pages(const struct cold_range *range, const struct presence *presence)
{
	const bool has_child_left = range->shared_size >= cluster_size() &&
				    presence->shared_size < range->shared_size / 2;

	return range->is_registered && (has_child_left || range->has_cow_pages) &&
	       cow_may_unshare(cold_range_span(range));
}

static bool scanner_may_probe(const struct cold_range *range, const struct pagesets *pages)
{
	/* A few pages are not worth the faults that registering would bring to the holes around them. */
	const size_t least = range && range->is_registered ? geometry_page() : cluster_size();

	if (pagesets_size(pages) < least || (range && range->quarantine))
		return false;
	return scanner.is_trim ? scanner.probes < TRIM_PROBES :
				 cold_budget_state() == COLD_BUDGET_IN_CREDIT;
}

static bool scanner_is_hindered(void)
{
	return scanner.is_trim && scanner.hindrances &&
	       scanner.hindrances <= TRIM_RETRIES_IN_A_ROW && scanner.retries < TRIM_RETRIES_MAX;
}

/*
 * Moves back the pages that may be held, before the host is likely to have locked or protected
 * their place. Returns false if some are left.
 */
static bool scanner_return_held(struct cold_range *range)
{
	bool is_done = true;

	for_each_cluster_of(cluster, range) {
		if (cluster->may_be_held)
			cold_budget_note_hot(cluster, cluster->quarantined);
		is_done &= restore_held(range, cluster);
	}
	quarantine_tidy_and_collapse(range);
	return is_done;
}

/* Returns false if another thread was in the way. */
static bool scanner_probe(char *unit, struct pagesets *pages, const struct presence *presence)
{
	struct cold_range *range;
	bool is_done;

	if (!lock_try(&cold_ranges_lock))
		return false;
	range = cold_range_make(unit);
	is_done = !range || quarantine_fill(range, pages, presence);
	lock_release(&cold_ranges_lock);
	if (range)
		scanner_return_held(range);
	return is_done;
}

/* Returns whether it has tried a probe. */
static bool scanner_inspect(char *unit, struct pagesets *pages)
{
	struct cold_range *range = cold_range_find(unit);
	const uint64_t began = clock_now();
	struct presence presence;

	if ((!range && !pagesets_size(pages)) || presence_read(&presence, unit))
		return false;
	if (!scanner.has_sized_unit)
		scanner.heap_size +=
			pagesets_size(&presence.own) + (range ? cold_range_away_size(range) : 0);
	scanner.has_sized_unit = true;
	scanner_choose(range, &presence, pages);
	scanner.looking += clock_now() - began;
	if (range) {
		if (scanner_was_left_pages(range, &presence))
			restore_range(range);
		for_each_cluster_of(cluster, range)
			compressor_compact(cluster);
		quarantine_tidy(range);
	}
	if (!scanner_may_probe(range, pages))
		return false;
	scanner.hindrances = scanner_probe(unit, pages, &presence) ? 0 : scanner.hindrances + 1;
	if (scanner_is_hindered())
		scanner.retries++;
	else
		scanner.probes++;
	return true;
}

/* Returns when to take the next step. */
static uint64_t scanner_visit(char *unit)
{
	struct cold_range *range = cold_range_find(unit);
	struct pagesets pages = { 0 };
	char *cursor = scanner.cursor;

	if (range && range->quarantine &&
	    (scanner.is_trim || clock_now() - range->probe_start >= cold_budget_delay()) &&
	    scanner_compress(range))
		return 0;
	if (!scanner_survey(unit, &cursor, &pages))
		return clock_now() + MOMENT;
	if (scanner_inspect(unit, &pages) && scanner.is_trim)
		return scanner_is_hindered() ? clock_now() + TRIM_RETRY_INTERVAL : 0;
	range = cold_range_find(unit);
	if (range && range->quarantine && !scanner_return_held(range) &&
	    scanner.returns++ < RETURNS_MAX)
		return clock_now() + MOMENT;
	scanner.cursor = cursor;
	scanner_leave_unit();
	return 0;
}

static void scanner_check(void)
{
	REQUIRE(reservations + scanner.reservation <= reservations_end());
	REQUIRE(!(scanner.offset % geometry_unit()));
	REQUIRE(scanner.returns <= RETURNS_MAX && scanner.retries <= TRIM_RETRIES_MAX);
	REQUIRE(!scanner.is_trim || (scanner.is_under_way && scanner.probes <= TRIM_PROBES));
	REQUIRE(adoption_control.trims_done + scanner.is_trim <= adoption_control.trims_begun);
}

static void scanner_end_round(void)
{
	const uint64_t pause = size_excess(scanner.looking, LOOKING_FREE) * LOOKING_SHARE;

	cold_budget_note_heap(scanner.heap_size, clock_now());
	scanner.is_under_way = false;
	scanner.next_step = clock_now() + size_max(cold_budget_delay() / ROUNDS_PER_DELAY, pause);
	if (scanner_checks_rounds) {
		REQUIRE(registration_check() == cold_store_check());
		quarantine_check();
		restore_check();
		compressor_check();
		cold_budget_check();
		cow_check();
		faults_check(&registration.faults);
	}
	if (scanner.is_trim)
		adoption_control.trims_done = adoption_control.trims_begun;
	scanner.is_trim = false;
}

/*
 * When the next step may be taken. Faults come in runs, and each would wait behind a step, which
 * might well compress what the next fault wants.
 */
static uint64_t scanner_calm_time(void)
{
	const uint64_t pause = size_min(cold_budget_delay() / CALM_SHARE, CALM_MAX);

	/* A run may never end. */
	return clock_earlier(cold_source_last_miss + pause, scanner.last_step + 2 * pause);
}

uint64_t scanner_step(void)
{
	struct reservation *reservation;

	faults_assert_own_thread(&registration.faults);
	if (!scanner.is_trim && adoption_control.is_trim_wanted) {
		adoption_control.is_trim_wanted = false;
		scanner_begin_round(true);
	}
	if (clock_now() < scanner.next_step)
		return scanner.next_step;
	if (!scanner.is_under_way)
		scanner_begin_round(false);
	if (!scanner.is_trim && clock_now() < scanner_calm_time())
		return scanner_calm_time();
	if (scanner_checks_rounds)
		scanner_check();
	scanner.last_step = clock_now();

	reservation = &reservations[scanner.reservation];
	if (reservation == reservations_end()) {
		/* A trim is done once its entries are in the file. */
		if (scanner.is_trim && cold_store_step()) {
			adoption_control.progress++;
			return clock_now() + MOMENT;
		}
		scanner_end_round();
	} else if (scanner.offset >= reservation_span(reservation).size) {
		scanner.reservation++;
		scanner.offset = 0;
	} else {
		scanner.next_step = scanner_visit(reservation->base + scanner.offset);
	}
	return scanner.next_step;
}
