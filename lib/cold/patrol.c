/* SPDX-License-Identifier: MIT */
/* A step is one probe or one chunk, so that no fault waits long. A trim is a round without the delay. */
#include "cold/patrol.h"

#include "base/kernel/clock.h"
#include "cold/faults.h"
#include "cold/freezer.h"
#include "cold/restore.h"
#include "cold/shadow.h"
#include "cold/sharing.h"
#include "cold/thrift.h"
#include "region/adoption.h"
#include "region/reservation.h"

/* Rounds come this many times in a delay, unless just looking would take more than a share of a core. */
#define ROUNDS_PER_DELAY 4
#define LOOKING_SHARE 100
#define LOOKING_FREE MILLISECOND

/* A round pauses after a fault for this share of a delay. */
#define CALM_SHARE 128
#define CALM_MAX (4 * MILLISECOND)

#define MOMENT (100 * MICROSECOND)

/* After this many, pages that may be held and will not move back are left for the next round. */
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
	char *cursor; /* see adoption_survey() */
	uint64_t last_step;
	uint64_t next_step;
	uint64_t looking;	 /* time in this round */
	size_t heap_size;	 /* found in this round */
	unsigned int probes;	 /* of this unit */
	unsigned int returns;	 /* likewise, failed tries at moving back what may be held */
	unsigned int hindrances; /* in a row */
	unsigned int retries;
	bool has_sized_unit;
	bool is_trim;
} patrol;

void patrol_init(void)
{
	patrol = (typeof(patrol)){ .next_step = clock_now() + thrift_delay() / ROUNDS_PER_DELAY };
}

static void patrol_begin_round(bool is_trim)
{
	patrol = (typeof(patrol)){ .is_under_way = true, .is_trim = is_trim };
	adoption_desk.trims_begun += is_trim;
}

static void patrol_leave_unit(void)
{
	patrol.offset += geometry_unit();
	patrol.probes = 0;
	patrol.returns = 0;
	patrol.has_sized_unit = false;
	adoption_desk.progress++;
}

/* Freezes one chunk. Returns false if none was left to try. */
static bool patrol_freeze(struct parcel *parcel)
{
	for_each_chunk(index) {
		struct chunk *chunk = &parcel->chunks[index];

		if (!chunk->waiting || chunk->may_be_held)
			continue;
		if (!freezer_freeze(chunk, shadow_of_chunk(parcel, index))) {
			parcel->was_full = false;
			return true;
		}
		thrift_note_hot(chunk, chunk->waiting);
		return !restore_pages(parcel, index, chunk->waiting, VAULT_STRAY);
	}
	return false;
}

struct survey {
	char *unit;
	struct pagesets pages;
};

static void patrol_note_malloc(struct span pages, void *data)
{
	struct survey *survey = data;

	for (char *at = address_down(pages.start, chunk_size()); at < span_end(pages);
	     at += chunk_size())
		survey->pages.of[(size_t)(at - survey->unit) / chunk_size()] |=
			pageset_within(pages, at);
}

/* Leaves in @pages those that are worth probing. */
static void patrol_choose(struct parcel *parcel, const struct presence *presence,
			  struct pagesets *pages)
{
	const uint64_t now = clock_now();

	for_each_chunk(index)
		pages->of[index] &= presence->own.of[index];
	for (size_t index = 0; parcel && index < chunk_count(); index++) {
		struct chunk *chunk = &parcel->chunks[index];

		chunk->doubtful = pageset_without(chunk->doubtful, presence->missing.of[index]);
		pages->of[index] = pageset_without(pages->of[index], chunk->doubtful);
		if (!patrol.is_trim)
			pages->of[index] =
				pageset_without(pages->of[index], thrift_resting(chunk, now));
	}
}

/* Only a parcel that is not registered can claim the pages that a child has left to it. */
static bool patrol_was_left_pages(const struct parcel *parcel, const struct presence *presence)
{
	const bool has_child_left = parcel->shared_size >= chunk_size() &&
				    presence->shared_size < parcel->shared_size / 2;

	return parcel->is_registered && (has_child_left || parcel->has_unclaimed) &&
	       sharing_may_claim(parcel_span(parcel));
}

static bool patrol_may_probe(const struct parcel *parcel, const struct pagesets *pages)
{
	/* A few pages are not worth the faults that registering would bring to the holes around them. */
	const size_t least = parcel && parcel->is_registered ? geometry_page() : chunk_size();

	if (pagesets_size(pages) < least || (parcel && parcel->shadow))
		return false;
	return patrol.is_trim ? patrol.probes < TRIM_PROBES : thrift_state() == THRIFT_SOLVENT;
}

static bool patrol_is_hindered(void)
{
	return patrol.is_trim && patrol.hindrances && patrol.hindrances <= TRIM_RETRIES_IN_A_ROW &&
	       patrol.retries < TRIM_RETRIES_MAX;
}

/* At once, while the host is unlikely to have locked or protected their place. False if some are left. */
static bool patrol_return_held(struct parcel *parcel)
{
	bool is_done = true;

	for_each_chunk(index) {
		struct chunk *chunk = &parcel->chunks[index];

		if (chunk->may_be_held)
			thrift_note_hot(chunk, chunk->waiting);
		is_done &= restore_held(parcel, index);
	}
	shadow_settle_and_collapse(parcel);
	return is_done;
}

/* Returns false if another thread was in the way. */
static bool patrol_probe(struct survey *survey, const struct presence *presence)
{
	struct parcel *parcel;
	bool is_done;

	if (!lock_try(&parcels_lock))
		return false;
	parcel = parcel_make(survey->unit);
	is_done = !parcel || shadow_fill(parcel, &survey->pages, presence);
	lock_release(&parcels_lock);
	if (parcel)
		patrol_return_held(parcel);
	return is_done;
}

/* Returns whether it has tried a probe. */
static bool patrol_inspect(struct survey *survey)
{
	struct parcel *parcel = parcel_find(survey->unit);
	const uint64_t began = clock_now();
	struct presence presence;

	if ((!parcel && !pagesets_size(&survey->pages)) || presence_read(&presence, survey->unit))
		return false;
	if (!patrol.has_sized_unit)
		patrol.heap_size +=
			pagesets_size(&presence.own) + (parcel ? parcel_away_size(parcel) : 0);
	patrol.has_sized_unit = true;
	patrol_choose(parcel, &presence, &survey->pages);
	patrol.looking += clock_now() - began;
	if (parcel) {
		if (patrol_was_left_pages(parcel, &presence))
			restore_parcel(parcel);
		for_each_chunk(index)
			freezer_tidy(&parcel->chunks[index]);
		shadow_settle(parcel);
	}
	if (!patrol_may_probe(parcel, &survey->pages))
		return false;
	patrol.hindrances = patrol_probe(survey, &presence) ? 0 : patrol.hindrances + 1;
	if (patrol_is_hindered())
		patrol.retries++;
	else
		patrol.probes++;
	return true;
}

/* Returns when to take the next step. */
static uint64_t patrol_visit(char *unit)
{
	struct parcel *parcel = parcel_find(unit);
	struct survey survey = { .unit = unit };
	char *cursor = patrol.cursor;

	if (parcel && parcel->shadow &&
	    (patrol.is_trim || clock_now() - parcel->probe_start >= thrift_delay()) &&
	    patrol_freeze(parcel))
		return 0;
	if (!adoption_survey((struct span){ unit, geometry_unit() }, &cursor, patrol_note_malloc,
			     &survey))
		return clock_now() + MOMENT;
	if (patrol_inspect(&survey) && patrol.is_trim)
		return patrol_is_hindered() ? clock_now() + TRIM_RETRY_INTERVAL : 0;
	parcel = parcel_find(unit);
	if (parcel && parcel->shadow && !patrol_return_held(parcel) &&
	    patrol.returns++ < RETURNS_MAX)
		return clock_now() + MOMENT;
	patrol.cursor = cursor;
	patrol_leave_unit();
	return 0;
}

static void patrol_end_round(void)
{
	const uint64_t pause = size_excess(patrol.looking, LOOKING_FREE) * LOOKING_SHARE;

	thrift_note_heap(patrol.heap_size, clock_now());
	patrol.is_under_way = false;
	patrol.next_step = clock_now() + size_max(thrift_delay() / ROUNDS_PER_DELAY, pause);
	if (patrol.is_trim)
		adoption_desk.trims_done = adoption_desk.trims_begun;
	patrol.is_trim = false;
}

/* Faults come in runs. Each would wait behind a step, which might well freeze what the next one wants. */
static uint64_t patrol_calm_time(void)
{
	const uint64_t pause = size_min(thrift_delay() / CALM_SHARE, CALM_MAX);

	/* A run may never end. */
	return clock_earlier(faults_last_miss() + pause, patrol.last_step + 2 * pause);
}

uint64_t patrol_step(void)
{
	struct reservation *reservation;

	if (!patrol.is_trim && adoption_desk.is_trim_wanted) {
		adoption_desk.is_trim_wanted = false;
		patrol_begin_round(true);
	}
	if (clock_now() < patrol.next_step)
		return patrol.next_step;
	if (!patrol.is_under_way)
		patrol_begin_round(false);
	if (!patrol.is_trim && clock_now() < patrol_calm_time())
		return patrol_calm_time();
	patrol.last_step = clock_now();

	reservation = &reservations[patrol.reservation];
	if (reservation == reservations_end()) {
		/* A trim is done once its deposits are in the file. */
		if (patrol.is_trim && vault_step()) {
			adoption_desk.progress++;
			return clock_now() + MOMENT;
		}
		patrol_end_round();
	} else if (patrol.offset >= reservation_span(reservation).size) {
		patrol.reservation++;
		patrol.offset = 0;
	} else {
		patrol.next_step = patrol_visit(reservation->base + patrol.offset);
	}
	return patrol.next_step;
}
