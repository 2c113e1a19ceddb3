/* SPDX-License-Identifier: MIT */
/* Rests and the allowance. A debt is never forgiven, so the share holds whatever the program does. */
#include "cold/thrift.h"

#include "base/clock.h"
#include "base/counters.h"
#include "base/settings.h"

#define STRIKES_MAX 5

/* A chunk that stayed away for this many of its rests was worth taking. */
#define RESTS_TO_FORGET 4

#define SHARE 50
#define SAVINGS_MAX (500 * MILLISECOND)

/* So short a delay is a test's, which wants pages to come and go all the time. */
#define TESTING_DELAY (10 * MILLISECOND)
#define TESTING_SHARE 2

/* The allowance as a time: the program has paid for all that it has lost once this has passed. */
static uint64_t paid_until;

static uint64_t thrift_share(void)
{
	return settings.cold < TESTING_DELAY ? TESTING_SHARE : SHARE;
}

void thrift_init(void)
{
	paid_until = 0;
}

uint64_t thrift_delay(void)
{
	/* The upper bound keeps sums of times from overflowing. */
	return size_clamp(settings.cold, 100 * MICROSECOND, NEVER >> 10);
}

static uint64_t thrift_rest(const struct chunk *chunk)
{
	return thrift_delay() << chunk->strikes;
}

void thrift_note_hot(struct chunk *chunk, pageset pages)
{
	const uint64_t now = clock_now();

	if (!pages)
		return;
	if (!thrift_resting(chunk, now)) {
		if (now > chunk->rest_end + RESTS_TO_FORGET * thrift_rest(chunk))
			chunk->strikes = 0;
		if (chunk->strikes < STRIKES_MAX)
			chunk->strikes++;
		chunk->rest_end = now + thrift_rest(chunk);
	}
	chunk->hot |= pages;
}

pageset thrift_resting(struct chunk *chunk, uint64_t now)
{
	if (chunk->hot && now >= chunk->rest_end)
		chunk->hot = 0;
	return chunk->hot;
}

/* Time is counted from long before the machine started, so that savings are full at once. */
static uint64_t thrift_now(void)
{
	return clock_now() + SAVINGS_MAX * SHARE;
}

void thrift_charge(uint64_t time)
{
	const uint64_t now = thrift_now();
	const bool was_solvent = paid_until <= now;

	paid_until =
		size_max(paid_until, now - SAVINGS_MAX * thrift_share()) + time * thrift_share();
	counter_add(COUNTER_COLD_LOST_NS, time);
	counter_add(COUNTER_COLD_PAUSES, was_solvent && paid_until > now);
}

enum thrift_state thrift_state(void)
{
	const uint64_t debt = size_excess(paid_until, thrift_now()) / thrift_share();

	return !debt ? THRIFT_SOLVENT : debt < SAVINGS_MAX ? THRIFT_IN_DEBT : THRIFT_THRASHING;
}
