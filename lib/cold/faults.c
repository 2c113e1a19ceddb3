/* SPDX-License-Identifier: MIT */
/*
 * A fault brings back one page, so that a hot object keeps no more than its own. It brings more when that
 * looks cheaper: to a scan, to a chunk that is mostly hot, and to a program that does little but fault.
 */
#include "cold/faults.h"

#include <errno.h>

#include "base/counters.h"
#include "base/kernel/clock.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "base/probe.h"
#include "cold/custody.h"
#include "cold/restore.h"
#include "cold/shadow.h"
#include "cold/thrift.h"

/* What a message costs the program beyond the keeper's own time: two threads must be woken. */
#define ROUND_TRIP (40 * MICROSECOND)

#define HOT_PAGES_MAX 6
#define STORM_GAP MILLISECOND

/* A probe is given up once this share of its unit is hot, unless it is one of the rare later ones. */
#define HOT_SHARE 8
#define HASTY_STRIKES 2

#define SCANS_MAX 8
#define AHEAD_MAX (2 * MIB)

/* A fault at the end of a scan's window doubles that. One page is no scan yet. */
struct scan {
	struct span window;
	char *next; /* to restore */
};

static struct {
	struct scan scans[SCANS_MAX];
	size_t next_victim;
	uint64_t last_thaw;
	uint64_t last_miss;
	uint64_t deaf_since;	/* a fault may have been waiting from then on */
	struct span unanswered; /* around the faults that could not be, whose threads still sleep */
} faults;

void faults_reset(void)
{
	faults = (typeof(faults)){ .deaf_since = clock_now() };
}

static size_t faults_index(const struct parcel *parcel, const char *address)
{
	return (size_t)(address - parcel->start) / chunk_size();
}

/* Pages that were there already may lie between a window and the next fault. */
static bool faults_continues(const struct scan *scan, const char *page)
{
	const size_t slack = scan->window.size > 2 * geometry_page() ? 2 * chunk_size() : 0;

	return scan->window.size && page > scan->window.start &&
	       page <= span_end(scan->window) + slack;
}

static struct scan *faults_follow(struct span page)
{
	struct scan *scan;

	for (scan = faults.scans; scan < faults.scans + SCANS_MAX; scan++) {
		if (!faults_continues(scan, page.start))
			continue;
		scan->window.start = page.start;
		scan->window.size = size_min(2 * scan->window.size, AHEAD_MAX);
		scan->next = page.start;
		return scan;
	}
	scan = &faults.scans[faults.next_victim++ % SCANS_MAX];
	*scan = (struct scan){ page, page.start };
	return scan;
}

/* Takes the part of its window that is next and lies in one chunk. */
static struct span faults_advance(struct scan *scan)
{
	char *const end = address_up(scan->next + 1, chunk_size());
	const struct span part = span_common(scan->window, span_between(scan->next, end));

	scan->next = span_end(part);
	return part;
}

static bool faults_is_probe_lost(const struct parcel *parcel, const struct chunk *chunk)
{
	size_t hot = 0;

	for_each_chunk(index)
		hot += pageset_size(parcel->chunks[index].hot);
	return chunk->strikes <= HASTY_STRIKES && hot > geometry_unit() / HOT_SHARE;
}

static int faults_give_up_probe(struct parcel *parcel)
{
	int result = 0;

	for (size_t index = 0; !result && index < chunk_count(); index++) {
		struct chunk *chunk = &parcel->chunks[index];

		thrift_note_hot(chunk, chunk->waiting);
		result = restore_pages(parcel, index, chunk->waiting, VAULT_STRAY);
	}
	return result;
}

static int faults_restore(struct parcel *parcel, struct span page)
{
	const size_t index = faults_index(parcel, page.start);
	struct chunk *chunk = &parcel->chunks[index];
	char *const start = parcel_chunk_start(parcel, index);
	struct scan *const scan = faults_follow(page);
	const struct span part = faults_advance(scan);
	const enum thrift_state state = thrift_state();
	const uint64_t now = clock_now();
	pageset wanted = pageset_within(part, start);

	thrift_note_hot(chunk, wanted);
	if ((chunk->waiting & pageset_within(page, start)) &&
	    (state == THRIFT_THRASHING || faults_is_probe_lost(parcel, chunk)))
		return faults_give_up_probe(parcel);
	if (bits_count(chunk->hot) > HOT_PAGES_MAX)
		thrift_note_hot(chunk, wanted = PAGESET_ALL);
	if (chunk->frozen & pageset_within(page, start)) {
		if (now - faults.last_thaw < STORM_GAP)
			wanted = PAGESET_ALL;
		faults.last_thaw = now;
	}
	if (state != THRIFT_SOLVENT)
		wanted = PAGESET_ALL;
	if (wanted == PAGESET_ALL) {
		/* If it is a scan, its next fault will be beyond the chunk. */
		scan->next = start + chunk_size();
		scan->window = span_hull(scan->window, span_between(page.start, scan->next));
	}
	return restore_pages(parcel, index, wanted,
			     part.size > page.size ? VAULT_IN_ORDER : VAULT_STRAY);
}

/* The rest of its holes get the page of zeros too, after which the kernel serves them unaided. */
static int faults_fill_holes(struct parcel *parcel, struct span page)
{
	struct presence presence;
	const bool has_any_away = parcel_away_size(parcel);
	size_t done;

	presence_read(&presence, parcel->start);
	for_each_chunk(index) {
		struct chunk *chunk = &parcel->chunks[index];
		const pageset holes =
			pageset_without(presence.missing.of[index], chunk_away(chunk));

		chunk->doubtful = pageset_without(chunk->doubtful, holes);
		for_each_run(run, has_any_away ? holes : 0)
			custody_zero(pageset_span(run, parcel_chunk_start(parcel, index)), &done);
	}
	return custody_zero(page, &done);
}

static void faults_answer(struct span page)
{
	struct parcel *parcel = parcel_find(page.start);
	size_t done;
	int result;

	counter_add(COUNTER_COLD_FAULTS, 1);
	PROBE1(cold_fault, page.start);
	if (!parcel || !parcel->is_registered) {
		/* It is stale, or else where the host has remapped some of a parcel. */
		result = uffd_zero(&custody.uffd, page, &done);
	} else {
		const size_t index = faults_index(parcel, page.start);
		const bool is_away = chunk_away(&parcel->chunks[index]) &
				     pageset_within(page, parcel_chunk_start(parcel, index));

		result = is_away ? faults_restore(parcel, page) : faults_fill_holes(parcel, page);
		shadow_settle_and_collapse(parcel);
		if (is_away)
			faults.last_miss = clock_now();
	}
	if (result == -EEXIST || result == -ENOENT)
		result = 0;
	if (!result)
		result = uffd_wake(&custody.uffd, page);
	if (result)
		faults.unanswered =
			faults.unanswered.size ? span_hull(faults.unanswered, page) : page;
	restore_insist(result);
}

/* Threads that discard in turn can keep every move from starting. Once it is handed back they go unannounced. */
static void faults_make_way(struct parcel *parcel)
{
	restore_parcel(parcel);
	shadow_settle(parcel);
}

/* It stays registered for now, so that the keeper sees when the doubtful pages have gone. */
static void faults_note_change(struct parcel *parcel, const struct uffd_message *message)
{
	const struct span span = span_common(message->span, parcel_span(parcel));

	for_each_chunk(index) {
		struct chunk *chunk = &parcel->chunks[index];
		const pageset pages = pageset_within(span, parcel_chunk_start(parcel, index));

		if (message->event == UFFD_REMAPPED && (chunk_away(chunk) & pages))
			message_abort_plainly(
				"the program has called mremap() on cold memory from malloc", NULL);
		chunk->doubtful =
			message->event == UFFD_DISCARDING ?
				chunk->doubtful | pageset_without(pages, chunk_away(chunk)) :
				pageset_without(chunk->doubtful, pages);
		chunk->hot = pageset_without(chunk->hot, pages);
		chunk_forget(chunk, pages);
	}
	parcel->was_full = false;
	parcel_publish(parcel);
	if (message->event != UFFD_DISCARDING)
		custody_lose(parcel, span);
	else if (span.size < message->span.size)
		custody_hold_for_discard(parcel);
	else if (restore_is_awaited_elsewhere(parcel))
		faults_make_way(parcel);
}

static void faults_hear_change(const struct uffd_message *message)
{
	const struct span units = span_around(message->span, geometry_unit());

	restore_note_change();
	if (message->event == UFFD_REMAPPED)
		custody_disown(message->span, message->destination);
	for (const char *unit = units.start; unit < span_end(units); unit += geometry_unit()) {
		struct parcel *parcel = parcel_find(unit);

		if (parcel)
			faults_note_change(parcel, message);
	}
}

/* They fault again. */
static void faults_wake_unanswered(void)
{
	const int result = uffd_wake(&custody.uffd, faults.unanswered);

	if (result)
		restore_insist(result);
	else
		faults.unanswered.size = 0;
}

bool faults_answer_one(void)
{
	struct uffd_message message;
	const int result = uffd_read(&custody.uffd, &message);
	const bool is_quiet = result == -EAGAIN && !faults.unanswered.size;

	if (!result && message.event == UFFD_FAULTED) {
		faults_answer(message.span);
		thrift_charge(clock_now() - faults.deaf_since + ROUND_TRIP);
	} else if (!result) {
		faults_hear_change(&message);
	} else if (result != -EAGAIN) {
		restore_insist(result);
	} else if (!is_quiet) {
		faults_wake_unanswered();
	}
	faults_note_listening();
	return !is_quiet;
}

uint64_t faults_last_miss(void)
{
	return faults.last_miss;
}

void faults_note_listening(void)
{
	faults.deaf_since = clock_now();
}

static void faults_restore_ahead(struct scan *scan)
{
	const struct span part = faults_advance(scan);
	struct parcel *parcel = parcel_find(part.start);
	size_t index;
	pageset pages;

	if (!parcel)
		return;
	index = faults_index(parcel, part.start);
	pages = chunk_away(&parcel->chunks[index]) &
		pageset_within(part, parcel_chunk_start(parcel, index));
	if (!pages)
		return;
	thrift_note_hot(&parcel->chunks[index], pages);
	restore_pages(parcel, index, pages, VAULT_IN_ORDER);
	shadow_settle_and_collapse(parcel);
	/* A scan is seldom slower than this, and so waits for it. */
	thrift_charge(clock_now() - faults.deaf_since);
	faults_note_listening();
}

bool faults_step(void)
{
	if (faults_answer_one())
		return true;
	for (struct scan *scan = faults.scans; scan < faults.scans + SCANS_MAX; scan++) {
		if (span_contains(scan->window, scan->next)) {
			faults_restore_ahead(scan);
			return true;
		}
	}
	return false;
}
