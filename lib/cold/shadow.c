/* SPDX-License-Identifier: MIT */
/*
 * Opens, fills and closes shadows. The kernel moves no page that is pinned or shared, nor between mappings
 * that differ in their locks or protection. So those stay where they are with no question asked.
 */
#include "cold/shadow.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "base/counters.h"
#include "base/probe.h"
#include "base/sys.h"
#include "cold/custody.h"
#include "cold/thrift.h"

/* Each may be a mapping. */
#define SHADOWS_MAX 4096

/* Of a limit on address space, which the host needs for its heap. */
#define LIMIT_SHARE 16

static size_t shadow_count;

static bool shadow_has_room(void)
{
	struct rlimit all = { RLIM_INFINITY, RLIM_INFINITY }, data = all;

	sys_call(SYS_prlimit64, 0, RLIMIT_AS, NULL, &all);
	sys_call(SYS_prlimit64, 0, RLIMIT_DATA, NULL, &data);
	return shadow_count < SHADOWS_MAX &&
	       shadow_count * geometry_unit() <=
		       size_min(all.rlim_cur, data.rlim_cur) / LIMIT_SHARE;
}

static struct span shadow_span(const struct parcel *parcel)
{
	return (struct span){ parcel->shadow, geometry_unit() };
}

/* It is registered only to be moved into: the keeper would wait on itself to read or unmap it. */
static void shadow_unregister(struct parcel *parcel)
{
	if (parcel->shadow_is_registered)
		parcel->shadow_is_registered = uffd_unregister(&custody.uffd, shadow_span(parcel));
}

/* The kernel aligns a mapping of this size, so a huge page arrives whole. */
static int shadow_open(struct parcel *parcel)
{
	struct span shadow = { 0 };
	int result = shadow_has_room() ? sys_grow(&shadow, geometry_unit()) : -ENOSPC;

	if (result)
		return result;
	shadow_count++;
	parcel->shadow = shadow.start;
	parcel->probe_start = clock_now();
	/* After mlockall() it would match locked pages, and be full of zeros. */
	result = (int)sys_call(SYS_munlock, shadow.start, shadow.size);
	if (!result)
		result = sys_advise(shadow, MADV_DONTNEED);
	if (!result)
		result = uffd_register(&custody.uffd, shadow);
	parcel->shadow_is_registered = !result;
	return result;
}

/*
 * A page that a child has shared cannot be moved until it has been written, even after the child has gone.
 * The parcel is not registered, so this cannot wait for the keeper.
 */
static void shadow_claim_pages(const struct parcel *parcel, const struct presence *presence)
{
	if (pagesets_size(&presence->own) == geometry_unit() &&
	    !sys_advise(parcel_span(parcel), MADV_POPULATE_WRITE))
		return;
	for_each_chunk(index) {
		const pageset pages =
			pageset_without(presence->own.of[index], parcel->chunks[index].doubtful);

		for_each_run(run, pages)
			sys_advise(pageset_span(run, parcel_chunk_start(parcel, index)),
				   MADV_POPULATE_WRITE);
	}
}

static int shadow_move(struct parcel *parcel, struct span pages)
{
	const struct span to = { parcel->shadow + (pages.start - parcel->start), pages.size };
	const int result = uffd_move(&custody.uffd, to, pages.start, &pages.size);

	for_each_chunk(index)
		parcel->chunks[index].waiting |=
			pageset_within(pages, parcel_chunk_start(parcel, index));
	return result;
}

static int shadow_take_chunk(struct parcel *parcel, size_t index, pageset wanted)
{
	struct chunk *chunk = &parcel->chunks[index];

	for (pageset run; (run = pageset_first_run(pageset_without(wanted, chunk->waiting)));) {
		const int result =
			shadow_move(parcel, pageset_span(run, parcel_chunk_start(parcel, index)));

		if (result == -EAGAIN)
			return result;
		/* These two are of one page, and the others of its mapping. */
		run = pageset_without(run, chunk->waiting);
		if (result == -EBUSY || result == -ENOENT)
			run = pageset_first(run);
		thrift_note_hot(chunk, run);
		wanted = pageset_without(wanted, run);
	}
	return 0;
}

static int shadow_take(struct parcel *parcel, const struct pagesets *wanted)
{
	const uint64_t began = clock_now();
	size_t taken = 0;
	int result;

	parcel->was_full = pagesets_size(wanted) == geometry_unit();
	result = parcel->was_full ? shadow_move(parcel, parcel_span(parcel)) : 0;
	for_each_chunk(index) {
		if (result != -EAGAIN)
			result = shadow_take_chunk(parcel, index, wanted->of[index]);
		taken += pageset_size(parcel->chunks[index].waiting);
	}
	counter_add(COUNTER_COLD_PROBED_BYTES, taken);
	PROBE2(cold_probe, parcel->start, taken);
	/* Each move interrupts the program's cores, for a part of the time that it takes. */
	thrift_charge((clock_now() - began) / 4);
	return result;
}

bool shadow_fill(struct parcel *parcel, const struct pagesets *wanted,
		 const struct presence *presence)
{
	int result;

	if (!parcel->is_registered) {
		shadow_claim_pages(parcel, presence);
		parcel->shared_size = presence->shared_size;
	}
	if (!(result = shadow_open(parcel)) && !(result = custody_take(parcel)))
		result = shadow_take(parcel, wanted);
	shadow_unregister(parcel);
	parcel->was_full &= parcel_has_any_waiting(parcel);
	shadow_settle(parcel);
	return result != -EAGAIN;
}

void shadow_settle(struct parcel *parcel)
{
	parcel_publish(parcel);
	if (parcel->shadow && !parcel_has_any_waiting(parcel)) {
		shadow_unregister(parcel);
		if (!parcel->shadow_is_registered && !sys_unmap(shadow_span(parcel))) {
			parcel->shadow = NULL;
			shadow_count--;
		}
	}
	if ((parcel->is_registered || parcel->is_withheld) && !parcel_away_size(parcel))
		custody_release(parcel);
}

void shadows_reset_in_child(void)
{
	shadow_count = 0;
}
