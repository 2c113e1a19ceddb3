/* SPDX-License-Identifier: MIT */
/* Rests and the allowance. A debt is never forgiven, so the share holds whatever the program does. */
#include "cold/thrift.h"

#include "base/counters.h"
#include "base/kernel/clock.h"
#include "base/settings.h"

#define STRIKES_MAX 5

/* A chunk that stayed away for this many of its rests was worth taking. */
#define RESTS_TO_FORGET 4

#define SHARE 50
#define SAVINGS_LEAST (500 * MILLISECOND)

/* Enough for a slow core to take and restore everything, so that one fork or scan does not stop the probes. */
#define SAVINGS_FOR_A_MIB (16 * MILLISECOND)

/* A heap is steady when it has grown by less than this share in this many delays. */
#define STEADY_SHARE 32
#define STEADY_DELAYS 2

/* So short a delay is a test's, which wants pages to come and go all the time. */
#define TESTING_DELAY (10 * MILLISECOND)
#define TESTING_SHARE 2

static struct {
	int64_t balance;
	int64_t most;
	int64_t granted; /* the part of that which did not have to be earned */
	uint64_t time;	 /* up to which it has been earned */
} allowance;

/* When the heap was last seen to grow, and to what. */
static struct {
	uint64_t time;
	size_t size;
} growth;

static uint64_t thrift_share(void)
{
	return settings.cold < TESTING_DELAY ? TESTING_SHARE : SHARE;
}

void thrift_init(void)
{
	allowance = (typeof(allowance)){ SAVINGS_LEAST, SAVINGS_LEAST, SAVINGS_LEAST, clock_now() };
	growth = (typeof(growth)){ 0 };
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

static int64_t thrift_balance(void)
{
	const uint64_t earned = (clock_now() - allowance.time) / thrift_share();

	allowance.time += earned * thrift_share();
	allowance.balance += (int64_t)earned;
	if (allowance.balance > allowance.most)
		allowance.balance = allowance.most;
	return allowance.balance;
}

static bool thrift_is_steady(size_t size, uint64_t now)
{
	if (size > growth.size + growth.size / STEADY_SHARE)
		growth = (typeof(growth)){ now, size };
	/* A heap that only swings is steady, but one that has been emptied can grow anew. */
	if (size < growth.size / 2)
		growth.size = size;
	return now - growth.time >= STEADY_DELAYS * thrift_delay();
}

/* A growing heap is rehashed and scanned all over, and probes would waste the grant on that. */
void thrift_note_heap(size_t size, uint64_t now)
{
	const int64_t savings = (int64_t)(SAVINGS_LEAST + size / MIB * SAVINGS_FOR_A_MIB);

	if (savings > allowance.most)
		allowance.most = savings;
	if (thrift_is_steady(size, now) && savings > allowance.granted) {
		allowance.balance += savings - allowance.granted;
		allowance.granted = savings;
	}
}

void thrift_charge(uint64_t time)
{
	const int64_t before = thrift_balance();

	allowance.balance -= (int64_t)time;
	counter_add(COUNTER_COLD_LOST_NS, time);
	counter_add(COUNTER_COLD_PAUSES, before >= 0 && allowance.balance < 0);
}

enum thrift_state thrift_state(void)
{
	const int64_t balance = thrift_balance();

	if (balance >= 0)
		return THRIFT_SOLVENT;
	return -balance < (int64_t)SAVINGS_LEAST ? THRIFT_IN_DEBT : THRIFT_THRASHING;
}
