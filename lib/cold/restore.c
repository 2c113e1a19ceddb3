/* SPDX-License-Identifier: MIT */
/* Puts pages back. A waiting one is moved, or copied if the host has since locked or protected its place. */
#include "cold/restore.h"

#include <errno.h>

#include "base/counters.h"
#include "base/kernel/clock.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "cold/custody.h"
#include "cold/freezer.h"
#include "cold/shadow.h"

/* Tries are counted and not timed, since a process may be stopped. These take about ten seconds. */
#define QUICK_TRIES 16
#define TRIES_MAX 40000
#define TRY_INTERVAL (200 * MICROSECOND)

/* For how long somebody may wait for a page that may be held and cannot be moved, before it is copied. */
#define HELD_PATIENCE SECOND

/*
 * An announced change stops every move until its thread runs again. So that wait is not ended by time alone,
 * but once this many more changes have come, or short of the last try.
 */
#define HELD_CHANGES 1000
#define HELD_TRIES (TRIES_MAX * 3 / 4)

static unsigned int failures;
static const char *awaited_unit;
static uint64_t changes;
static bool is_change_in_the_way; /* of the last held page that would not move */

static void restore_note(struct parcel *parcel, size_t index, struct span pages)
{
	struct chunk *chunk = &parcel->chunks[index];
	const pageset back = pageset_within(pages, parcel_chunk_start(parcel, index));

	counter_add(COUNTER_COLD_RESTORED_BYTES, pageset_size(chunk->frozen & back));
	chunk_forget(chunk, back);
	if (back)
		failures = 0;
}

/* The host may have made a guard of it, which is as good as discarding it. */
static void restore_expect_guard(char *page)
{
	if (presence_has_page(page))
		message_abort_plainly("a cold page has been replaced behind Fallow's back", NULL);
}

/* Pages move only between mappings that are both locked, or both not. */
static void restore_move_locked(struct span to, char *from, size_t *done)
{
	if (sys_call(SYS_mlock2, from, to.size, MLOCK_ONFAULT))
		return;
	uffd_move(&custody.uffd, to, from, done);
	sys_call(SYS_munlock, from, to.size);
}

/* Returns how many bytes have moved. */
static size_t restore_move_held(struct span to, char *from)
{
	size_t done;

	uffd_move(&custody.uffd, to, from, &done);
	/* It may lie in several mappings. */
	for (size_t moved = 1; moved && done < to.size; done += moved) {
		const struct span page = { to.start + done, geometry_page() };
		const int result = uffd_move(&custody.uffd, page, from + done, &moved);

		is_change_in_the_way = result == -EAGAIN;
		if (result == -EINVAL)
			restore_move_locked(page, from + done, &moved);
	}
	return done;
}

static char *restore_shadow_of(const struct parcel *parcel, size_t index, pageset run)
{
	return shadow_of_chunk(parcel, index) + pageset_offset(run, parcel->chunks[index].taken);
}

bool restore_held(struct parcel *parcel, size_t index)
{
	const struct chunk *chunk = &parcel->chunks[index];

	if (!chunk->may_be_held)
		return true;
	for_each_run(run, chunk->waiting) {
		struct span back = pageset_span(run, parcel_chunk_start(parcel, index));

		back.size = restore_move_held(back, restore_shadow_of(parcel, index, run));
		restore_note(parcel, index, back);
	}
	return !chunk->waiting;
}

static bool restore_is_patient(struct parcel *parcel)
{
	bool is_patient;

	if (!parcel->awaited_since) {
		parcel->awaited_since = clock_now();
		parcel->changes_before = changes;
	}
	is_patient = clock_now() - parcel->awaited_since < HELD_PATIENCE ||
		     (is_change_in_the_way && changes - parcel->changes_before < HELD_CHANGES &&
		      failures < HELD_TRIES);
	awaited_unit = is_patient ? parcel->start : NULL;
	return is_patient;
}

void restore_note_change(void)
{
	changes++;
}

bool restore_is_awaited_elsewhere(const struct parcel *other)
{
	const struct parcel *parcel = awaited_unit ? parcel_find(awaited_unit) : NULL;

	if (!parcel || parcel == other || !parcel->awaited_since)
		return false;
	for_each_chunk(index) {
		if (parcel->chunks[index].may_be_held && parcel->chunks[index].waiting)
			return true;
	}
	return false;
}

static int restore_run(struct parcel *parcel, size_t index, struct span to, char *from,
		       bool may_move)
{
	size_t done = 0, most = to.size;
	int result = 0;

	if (may_move)
		uffd_move(&custody.uffd, to, from, &done);
	while (!result && done < to.size) {
		const struct span part = { to.start + done, size_min(to.size - done, most) };
		size_t copied;

		result = custody_copy(part, from + done, &copied);
		done += copied;
		if (result == -EEXIST) {
			restore_expect_guard(to.start + done);
			done += geometry_page();
			result = 0;
		} else if (result == -ENOENT && part.size > geometry_page()) {
			/* It may lie in two mappings. */
			most = geometry_page();
			result = 0;
		}
	}
	restore_note(parcel, index, (struct span){ to.start, done });
	return result;
}

int restore_pages(struct parcel *parcel, size_t index, pageset pages, enum vault_access access)
{
	const struct chunk *chunk = &parcel->chunks[index];
	char *const start = parcel_chunk_start(parcel, index);
	int result;

	if (!restore_held(parcel, index) && (chunk->waiting & pages) && restore_is_patient(parcel))
		return -EAGAIN;
	for_each_run(run, chunk->waiting & pages) {
		result = restore_run(parcel, index, pageset_span(run, start),
				     restore_shadow_of(parcel, index, run), true);
		if (result)
			return result;
	}
	for_each_run(run, chunk->frozen & pages) {
		result = restore_run(
			parcel, index, pageset_span(run, start),
			freezer_unpack(chunk, access) + pageset_offset(run, chunk->stored), false);
		if (result)
			return result;
	}
	return 0;
}

int restore_parcel(struct parcel *parcel)
{
	int result = 0;

	for (size_t index = 0; !result && index < chunk_count(); index++)
		result = restore_pages(parcel, index, PAGESET_ALL, VAULT_IN_ORDER);
	return result;
}

void restore_insist(int result)
{
	failures = result ? failures + 1 : 0;
	if (failures > TRIES_MAX)
		message_abort_plainly("cannot bring cold pages back: ", message_error(result),
				      NULL);
	if (failures > QUICK_TRIES)
		clock_sleep(TRY_INTERVAL);
}
