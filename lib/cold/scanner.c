/* SPDX-License-Identifier: MIT */
/*
 * Scans the heap in steps of one probe or one cluster, so that no fault waits long. A trim is a
 * round without the delay. Under pressure, the oldest probe is compressed before another is begun.
 */
#include "cold/scanner.h"

#include "cold/budget.h"
#include "cold/compressor.h"
#include "cold/cow.h"
#include "cold/loan.h"
#include "cold/pressure.h"
#include "cold/probing.h"
#include "cold/quarantine.h"
#include "cold/registration.h"
#include "cold/restore.h"
#include "cold/source.h"
#include "region/adoption.h"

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

/* Under pressure that is not yet critical, a probe lasts this long, and a missed page stays for at least this long. */
#define PRESSED_DELAY (10 * MILLISECOND)
#define PRESSED_PATIENCE (200 * MILLISECOND)
#define PRESSED_LOOKING_SHARE 4

/* A unit that had a huge page gets it again once at most the first share is away, and the second is hot. */
#define REGAIN_AWAY_SHARE 8
#define REGAIN_HOT_SHARE 2

static struct {
	uint64_t rounds;
	uint64_t looking;  /* in the last round */
	uint64_t patience; /* under pressure, a page missed longer ago than this is probed */
	char *victim;	   /* the unit that is being compressed for the pressure's sake */
} lasting;

static struct {
	bool is_under_way;
	bool has_left_scope; /* and is visiting the other ranges */
	bool has_probed;
	enum cold_pressure pressure;
	char *unit; /* NULL at the end */
	const struct cold_range *other;
	char *cursor; /* see scope_survey() */
	uint64_t last_step;
	uint64_t next_step;
	uint64_t next_pressed_round;
	uint64_t looking;	 /* time spent reading the page map in this round */
	size_t heap_size;	 /* found in this round */
	unsigned int probes;	 /* of this unit */
	unsigned int returns;	 /* likewise, failed tries at moving back what may be held */
	unsigned int hindrances; /* in a row */
	unsigned int retries;
	bool has_sized_unit;
	bool is_trim;
	size_t staying[ADOPTION_STAY_COUNT];
} scanner;

_Atomic bool scanner_checks_rounds = FALLOW_CHECKED;

void scanner_init(void)
{
	lasting.patience = cold_budget_delay();
	scanner = (typeof(scanner)){ .next_step =
					     clock_now() + cold_budget_delay() / ROUNDS_PER_DELAY };
}

static char *scanner_find_unit(char *first)
{
	char *const unit = scanner.has_left_scope ? NULL : scope_next_unit(first);

	if (unit)
		return unit;
	scanner.has_left_scope = true;
	while ((scanner.other = cold_range_next(scanner.other, COLD_EVERYWHERE)) &&
	       scanner.other->round == lasting.rounds)
		;
	return scanner.other ? scanner.other->start : NULL;
}

static void scanner_begin_round(bool is_trim)
{
	const uint64_t began = clock_now();

	scanner = (typeof(scanner)){ .is_under_way = true,
				     .is_trim = is_trim,
				     .pressure = scanner.pressure };
	adoption_control.trims_begun += is_trim;
	lasting.rounds++;
	scope_begin_round();
	scanner.unit = scanner_find_unit((char *)geometry_unit());
	scanner.looking = clock_now() - began;
}

static void scanner_leave_unit(void)
{
	struct cold_range *range = cold_range_find(scanner.unit);

	if (range)
		range->round = lasting.rounds;
	scanner.unit = scanner_find_unit(scanner.unit + geometry_unit());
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
		cluster->stay = ADOPTION_STAY_INCOMPRESSIBLE;
		cold_budget_note_hot(cluster, cluster->quarantined);
		return !restore_pages(range, cluster, cluster->quarantined, COLD_STORE_RANDOM);
	}
	return false;
}

/* Leaves in @pages those that are worth probing. */
static void scanner_choose(struct cold_range *range, const struct presence *presence,
			   struct pagesets *pages)
{
	const uint64_t now = clock_now();

	for_each_cluster(index) {
		struct cluster *cluster = &range->clusters[index];

		cluster->discarding =
			pageset_without(cluster->discarding, presence->missing.of[index]);
		pages->of[index] = pageset_without(pages->of[index], cluster->discarding);
		if (!scanner.is_trim &&
		    (!scanner.pressure || now - cluster->hot_at < lasting.patience))
			pages->of[index] = pageset_without(pages->of[index],
							   cold_budget_hot_pages(cluster, now));
	}
}

/* A unit with holes is left alone: it cannot be collapsed, and every try would keep it hot. */
static void scanner_regain_huge_page(struct cold_range *range, const struct presence *presence)
{
	const size_t away = cold_range_away_size(range);
	const uint64_t now = clock_now();
	size_t hot = 0;

	for_each_cluster_of(cluster, range)
		hot += pageset_size(cold_budget_hot_pages(cluster, now));
	if (!range->was_huge || range->quarantine || scanner.is_trim || scanner.pressure ||
	    hot < geometry_unit() / REGAIN_HOT_SHARE ||
	    away > geometry_unit() / REGAIN_AWAY_SHARE ||
	    away + pagesets_size(&presence->own) < geometry_unit())
		return;
	for_each_cluster_of(cluster, range)
		cold_budget_note_hot(cluster, PAGESET_ALL);
	restore_range(range);
	quarantine_collapse(range, presence);
}

static bool scanner_may_probe(const struct cold_range *range, const struct pagesets *pages)
{
	/* A few pages are not worth the faults that registering would bring to the holes around them. */
	const size_t least = range && range->is_registered ? geometry_page() : cluster_size();

	if (pagesets_size(pages) < least || (range && range->quarantine))
		return false;
	return scanner.is_trim ? scanner.probes < TRIM_PROBES :
				 scanner.pressure || cold_budget_state() == COLD_BUDGET_IN_CREDIT;
}

static bool scanner_is_hindered(void)
{
	return scanner.is_trim && scanner.hindrances &&
	       scanner.hindrances <= TRIM_RETRIES_IN_A_ROW && scanner.retries < TRIM_RETRIES_MAX;
}

static void scanner_tidy(struct cold_range *range, bool has_pages)
{
	for_each_cluster_of(cluster, range)
		compressor_compact(cluster);
	quarantine_tidy(range);
	if (has_pages || range->is_registered || range->is_withheld || range->quarantine ||
	    !lock_try(&cold_ranges_lock))
		return;
	loan_forgive(range);
	cold_range_remove(range);
	lock_release(&cold_ranges_lock);
}

/* Returns whether it has tried a probe. */
static bool scanner_inspect(char *unit, struct scope_unit *found)
{
	struct cold_range *range = cold_range_find(unit);
	const uint64_t began = clock_now();
	struct presence presence;
	size_t own;

	if ((!range && !pagesets_size(&found->pages)) || presence_read(&presence, unit))
		return false;
	for_each_cluster(index)
		found->pages.of[index] &= presence.own.of[index];
	own = pagesets_size(&found->pages);
	if (!scanner.has_sized_unit)
		scanner.heap_size += own + (range ? cold_range_away_size(range) : 0);
	scanner.has_sized_unit = true;
	scanner.looking += clock_now() - began;
	if (range) {
		scanner_regain_huge_page(range, &presence);
		scanner_choose(range, &presence, &found->pages);
		scanner_tidy(range, own);
	}
	if (!scanner_may_probe(cold_range_find(unit), &found->pages))
		return false;
	scanner.hindrances = probing_begin(unit, found, &presence) ? 0 : scanner.hindrances + 1;
	range = cold_range_find(unit);
	scanner.has_probed |= range && range->quarantine;
	if (scanner_is_hindered())
		scanner.retries++;
	else
		scanner.probes++;
	return true;
}

/* A trim counts what it leaves of @pages. */
static void scanner_count_staying(char *unit, const struct pagesets *pages)
{
	struct cold_range *range = cold_range_find(unit);
	struct presence presence;

	if (!pagesets_size(pages) || presence_read(&presence, unit))
		return;
	for_each_cluster(index) {
		const pageset own = pages->of[index] & presence.own.of[index];

		scanner.staying[range ? range->clusters[index].stay : ADOPTION_STAY_HELD] +=
			pageset_size(own);
		if (cow_has_begun())
			scanner.staying[ADOPTION_STAY_SHARED] +=
				pageset_size(pages->of[index] & presence.shared.of[index]);
	}
}

/* Returns when to take the next step. */
static uint64_t scanner_visit(char *unit)
{
	struct cold_range *range = cold_range_find(unit);
	struct pagesets in_scope;
	struct scope_unit found;
	char *cursor = scanner.cursor;

	if (range && range->quarantine &&
	    (scanner.is_trim || clock_now() - range->probe_start >= cold_budget_delay()) &&
	    scanner_compress(range))
		return 0;
	if (!scope_survey(unit, &cursor, &found))
		return clock_now() + MOMENT;
	in_scope = found.pages;
	if (scanner_inspect(unit, &found) && scanner.is_trim)
		return scanner_is_hindered() ? clock_now() + TRIM_RETRY_INTERVAL : 0;
	range = cold_range_find(unit);
	if (range && range->quarantine && !probing_return_held(range) &&
	    scanner.returns++ < RETURNS_MAX)
		return clock_now() + MOMENT;
	if (scanner.is_trim)
		scanner_count_staying(unit, &in_scope);
	scanner.cursor = cursor;
	scanner_leave_unit();
	return 0;
}

static void scanner_check(void)
{
	REQUIRE(!((uintptr_t)scanner.unit % geometry_unit()));
	REQUIRE(scanner.returns <= RETURNS_MAX && scanner.retries <= TRIM_RETRIES_MAX);
	REQUIRE(!scanner.is_trim || (scanner.is_under_way && scanner.probes <= TRIM_PROBES));
	REQUIRE(adoption_control.trims_done + scanner.is_trim <= adoption_control.trims_begun);
}

/* The longer that pressure finds nothing to take, the more lately a page may have been missed and still go. */
static uint64_t scanner_adapt_to_pressure(void)
{
	const uint64_t least = scanner.pressure == COLD_PRESSURE_CRITICAL ? 0 : PRESSED_PATIENCE;

	if (scanner.has_probed)
		return 0;
	if (lasting.patience > least) {
		lasting.patience =
			size_max(lasting.patience > MILLISECOND ? lasting.patience / 4 : 0, least);
		return 0;
	}
	adoption_control.fruitless_rounds += !least;
	return PRESSED_DELAY + scanner.looking * PRESSED_LOOKING_SHARE;
}

static void scanner_end_round(void)
{
	/* One round may have waited for a core or for the kernel's lock. */
	const uint64_t looking = size_min(scanner.looking, lasting.looking);
	const uint64_t pause = size_excess(looking, LOOKING_FREE) * LOOKING_SHARE;

	lasting.looking = scanner.looking;
	cold_budget_note_heap(scanner.heap_size, clock_now());
	cold_pressure_note_heap(scanner.heap_size);
	scanner.is_under_way = false;
	scanner.next_step = clock_now() + size_max(cold_budget_delay() / ROUNDS_PER_DELAY, pause);
	if (scanner.pressure)
		scanner.next_pressed_round = clock_now() + scanner_adapt_to_pressure();
	else
		lasting.patience =
			size_min(2 * lasting.patience + MILLISECOND, cold_budget_delay());
	if (scanner_checks_rounds) {
		REQUIRE(registration_check() == cold_store_check());
		quarantine_check();
		restore_check();
		compressor_check();
		cold_budget_check();
		cow_check();
		loan_check();
		faults_check(&registration.faults);
	}
	for (size_t i = 0; scanner.is_trim && i < ADOPTION_STAY_COUNT; i++)
		adoption_control.staying[i] = scanner.staying[i];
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

static bool scanner_has_compressible(const struct cold_range *range)
{
	for_each_cluster_of(cluster, range) {
		if (cluster->quarantined && !cluster->may_be_held)
			return true;
	}
	return false;
}

/* Compresses a cluster of the oldest probe. Returns false if none is old enough. */
static bool scanner_evict(void)
{
	struct cold_range *victim = lasting.victim ? cold_range_find(lasting.victim) : NULL;
	uint64_t oldest =
		clock_now() - (scanner.pressure == COLD_PRESSURE_CRITICAL ? 0 : PRESSED_DELAY);
	bool has_compressed;

	if (!victim || !scanner_has_compressible(victim)) {
		victim = NULL;
		for_each_cold_range(range) {
			if (range->quarantine && range->probe_start <= oldest &&
			    scanner_has_compressible(range)) {
				victim = range;
				oldest = range->probe_start;
			}
		}
	}
	lasting.victim = victim ? victim->start : NULL;
	has_compressed = victim && scanner_compress(victim);
	if (victim)
		quarantine_tidy(victim);
	return has_compressed;
}

static uint64_t scanner_due_at(void)
{
	if (scanner.pressure)
		return scanner.is_under_way ? scanner.next_step : scanner.next_pressed_round;
	return scanner.is_trim ? scanner.next_step :
				 size_max(scanner.next_step, scanner_calm_time());
}

uint64_t scanner_step(void)
{
	faults_assert_own_thread(&registration.faults);
	scanner.pressure = cold_pressure();
	if (scanner.pressure && scanner_evict())
		return 0;
	if (!scanner.is_trim && adoption_control.is_trim_wanted) {
		adoption_control.is_trim_wanted = false;
		scanner_begin_round(true);
	}
	if (clock_now() < scanner_due_at())
		return clock_earlier(scanner_due_at(), cold_pressure_next_look());
	if (!scanner.is_under_way)
		scanner_begin_round(false);
	if (scanner_checks_rounds)
		scanner_check();
	scanner.last_step = clock_now();
	if (scanner.unit) {
		scanner.next_step = scanner_visit(scanner.unit);
	} else if (scanner.is_trim && cold_store_step()) {
		/* A trim is done once its entries are in the file. */
		adoption_control.progress++;
		return clock_now() + MOMENT;
	} else {
		scanner_end_round();
	}
	return clock_earlier(scanner_due_at(), cold_pressure_next_look());
}
