/* SPDX-License-Identifier: MIT */
/*
 * Opens, fills and closes shadows. The kernel moves no page that is pinned or shared, nor between mappings
 * that differ in their locks or protection. So those stay where they are with no question asked.
 *
 * A shadow is two units long. The pages of each half of a parcel are packed at the start of one, which is
 * how holds_are_absent() wants them.
 */
#include "cold/shadow.h"

#include <sys/resource.h>

#include "base/counters.h"
#include "base/kernel/clock.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "base/probe.h"
#include "cold/advice.h"
#include "cold/calls.h"
#include "cold/custody.h"
#include "cold/holds.h"
#include "cold/secrecy.h"
#include "cold/sharing.h"
#include "cold/thrift.h"

/* Each may be a mapping. */
#define SHADOWS_MAX 4096

/* Of a limit on address space, which the host needs for its heap. */
#define LIMIT_SHARE 16

#define HALVES 2

static size_t shadow_count;

static size_t shadow_size(void)
{
	return HALVES * geometry_unit();
}

static size_t shadow_half_chunks(void)
{
	return chunk_count() / HALVES;
}

char *shadow_of_chunk(const struct parcel *parcel, size_t index)
{
	const size_t half = index / shadow_half_chunks();
	char *pages = parcel->shadow + half * geometry_unit();

	for (size_t before = half * shadow_half_chunks(); before < index; before++)
		pages += pageset_size(parcel->chunks[before].taken);
	return pages;
}

static bool shadow_has_room(void)
{
	struct rlimit all = { RLIM_INFINITY, RLIM_INFINITY }, data = all;

	sys_call(SYS_prlimit64, 0, RLIMIT_AS, NULL, &all);
	sys_call(SYS_prlimit64, 0, RLIMIT_DATA, NULL, &data);
	return shadow_count < SHADOWS_MAX &&
	       shadow_count * shadow_size() <= size_min(all.rlim_cur, data.rlim_cur) / LIMIT_SHARE;
}

static struct span shadow_span(const struct parcel *parcel)
{
	return (struct span){ parcel->shadow, shadow_size() };
}

/* It is registered only to be moved into: the keeper would wait on itself to read or unmap it. */
static void shadow_unregister(struct parcel *parcel)
{
	if (parcel->shadow_is_registered)
		parcel->shadow_is_registered = uffd_unregister(&custody.uffd, shadow_span(parcel));
}

/* The kernel aligns a mapping of this size. */
static int shadow_open(struct parcel *parcel)
{
	struct span shadow = { .size = shadow_size() };
	int result = -ENOSPC;

	if (shadow_has_room())
		result = sys_map_as(&shadow, SYS_PLACE_ANYWHERE, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
	if (result)
		return result;
	shadow_count++;
	parcel->shadow = shadow.start;
	parcel->probe_start = clock_now();
	parcel->awaited_since = 0;
	for_each_chunk(index)
		parcel->chunks[index].taken = 0;
	/* After mlockall() it would match locked pages, and be full of zeros. */
	result = (int)sys_call(SYS_munlock, shadow.start, shadow.size);
	if (!result)
		result = sys_advise(shadow, MADV_DONTNEED);
	if (!result)
		result = secrecy_hide(shadow);
	if (!result)
		result = uffd_register(&custody.uffd, shadow);
	parcel->shadow_is_registered = !result;
	return result;
}

/* See sharing.h. The parcel is not registered, so this cannot wait for the keeper. */
static void shadow_claim_pages(struct parcel *parcel, const struct presence *presence)
{
	ASSERT(parcel->is_withheld && !parcel->is_registered);
	parcel->shared_size = presence->shared_size;
	parcel->has_unclaimed = parcel->claim_is_put_off = false;
	if (!sharing_has_begun())
		return;
	parcel->claim_is_put_off = !sharing_may_claim(parcel_span(parcel));
	if (parcel->claim_is_put_off)
		return;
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

/* Moves pages of one half to the end of those that it has in the shadow, which is *@end. */
static int shadow_move(struct parcel *parcel, struct span pages, char **end)
{
	const struct span to = { *end, pages.size };
	const int result = uffd_move(&custody.uffd, to, pages.start, &pages.size);

	*end += pages.size;
	for_each_chunk(index) {
		struct chunk *chunk = &parcel->chunks[index];

		chunk->taken |= pageset_within(pages, parcel_chunk_start(parcel, index));
		chunk->waiting = chunk->taken;
	}
	return result;
}

static int shadow_take_chunk(struct parcel *parcel, size_t index, pageset wanted, char **end)
{
	struct chunk *chunk = &parcel->chunks[index];

	for (pageset run; (run = pageset_first_run(pageset_without(wanted, chunk->waiting)));) {
		const int result = shadow_move(
			parcel, pageset_span(run, parcel_chunk_start(parcel, index)), end);

		if (result == -EAGAIN)
			return result;
		parcel->has_unclaimed |= result == -EBUSY && parcel->claim_is_put_off;
		/* These two are of one page, and the others of its mapping. */
		run = pageset_without(run, chunk->waiting);
		if (result == -EBUSY || result == -ENOENT)
			run = pageset_first(run);
		thrift_note_hot(chunk, run);
		wanted = pageset_without(wanted, run);
	}
	return 0;
}

static int shadow_take_half(struct parcel *parcel, size_t half, const struct pagesets *wanted,
			    const struct holds_check *check)
{
	const size_t first = half * shadow_half_chunks(), last = first + shadow_half_chunks() - 1;
	const struct span all = { parcel_chunk_start(parcel, first), geometry_unit() / HALVES };
	char *const start = shadow_of_chunk(parcel, first);
	char *end = start;
	bool may_be_held;
	int result = 0;

	if (pagesets_size(wanted) == geometry_unit())
		result = shadow_move(parcel, all, &end);
	for (size_t index = first; result != -EAGAIN && index <= last; index++)
		result = shadow_take_chunk(parcel, index, wanted->of[index], &end);
	ASSERT(end == shadow_of_chunk(parcel, last) + pageset_size(parcel->chunks[last].taken));
	may_be_held = end > start && !holds_are_absent(check, span_between(start, end));
	for (size_t index = first; index <= last; index++)
		parcel->chunks[index].may_be_held = may_be_held;
	return result;
}

/*
 * A probe takes small pages. The kernel does not split a huge one that is held, pinned, shared or locked, and
 * that is then left whole. Splitting puts the page of zeros wherever it was blank, and those are left too.
 */
static int shadow_split_source(struct parcel *parcel, struct pagesets *wanted)
{
	struct presence presence = { 0 };
	int result = 0;

	/* It is locked, and so must not be collapsed afterwards either. */
	if (sys_advise((struct span){ parcel->start, geometry_page() }, MADV_COLD) == -EINVAL)
		parcel->was_full = false;
	if (!presence_is_huge(parcel->start))
		result = presence_read(&presence, parcel->start);
	for_each_chunk(index)
		wanted->of[index] &= presence.own.of[index];
	return result;
}

static int shadow_take(struct parcel *parcel, const struct pagesets *wanted,
		       const struct holds_check *check)
{
	const uint64_t began = clock_now();
	struct pagesets allowed = *wanted;
	size_t taken = 0;
	int result = shadow_split_source(parcel, &allowed);

	if (!result)
		result = advice_borrow(parcel, &allowed);
	for (size_t index = 0; !result && index < chunk_count(); index++)
		thrift_note_hot(&parcel->chunks[index],
				pageset_without(wanted->of[index], allowed.of[index]));
	for (size_t half = 0; !result && half < HALVES; half++)
		result = shadow_take_half(parcel, half, &allowed, check);
	/* Or khugepaged might fill its holes. */
	sys_advise(shadow_span(parcel), MADV_NOHUGEPAGE);
	for_each_chunk(index)
		taken += pageset_size(parcel->chunks[index].waiting);
	counter_add(COUNTER_COLD_PROBED_BYTES, taken);
	PROBE2(cold_probe, parcel->start, taken);
	/* Each move interrupts the program's cores, for a part of the time that it takes. */
	thrift_charge((clock_now() - began) / 4);
	return result;
}

bool shadow_fill(struct parcel *parcel, const struct pagesets *wanted,
		 const struct presence *presence)
{
	const struct holds_check *check = holds_choose_check();
	int result;

	parcel->was_full = false;
	if (!check)
		return true;
	if (custody_withhold(parcel))
		return true;
	if (!parcel->is_registered)
		shadow_claim_pages(parcel, presence);
	parcel->was_full = pagesets_size(wanted) == geometry_unit();
	if (!(result = shadow_open(parcel)) && !(result = custody_take(parcel)))
		result = shadow_take(parcel, wanted, check);
	shadow_unregister(parcel);
	parcel->was_full &= !result || parcel_has_any_waiting(parcel);
	return result != -EAGAIN && !(parcel->has_unclaimed && calls_are_in_flux());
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

void shadow_settle_and_collapse(struct parcel *parcel)
{
	shadow_settle(parcel);
	if (parcel->was_full && !parcel->is_registered) {
		parcel->was_full = false;
		sys_advise(parcel_span(parcel), MADV_COLLAPSE);
	}
}

void shadows_reset_in_child(void)
{
	shadow_count = 0;
}
