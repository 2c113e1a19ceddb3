/* SPDX-License-Identifier: MIT */
/* Hot periods and the budget. No debt is forgiven, so the share holds whatever the program does. */
#include "cold/budget.h"

#include "base/counters.h"
#include "base/kernel/clock.h"
#include "base/settings.h"

#define BACKOFF_MAX 5

/* A cluster that stayed away for this many hot periods was worth taking, and its backoff resets. */
#define PERIODS_TO_FORGET 4

#define SHARE 50
#define SAVINGS_LEAST (500 * MILLISECOND)

/* Enough for a slow core to take and restore it all, so one fork or scan does not stop probing. */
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
	int64_t granted; /* the part of @most that did not have to be earned */
	uint64_t time;	 /* up to which the balance has been earned */
} budget;

/* When the heap was last seen to grow, and to what. */
static struct {
	uint64_t time;
	size_t size;
} growth;

static uint64_t cold_budget_share(void)
{
	return settings.cold < TESTING_DELAY ? TESTING_SHARE : SHARE;
}

void cold_budget_init(void)
{
	budget = (typeof(budget)){ SAVINGS_LEAST, SAVINGS_LEAST, SAVINGS_LEAST, clock_now() };
	growth = (typeof(growth)){ 0 };
}

uint64_t cold_budget_delay(void)
{
	/* The upper bound keeps sums of times from overflowing. */
	return size_clamp(settings.cold, 100 * MICROSECOND, NEVER >> 10);
}

static uint64_t cold_budget_hot_period(const struct cluster *cluster)
{
	return cold_budget_delay() << cluster->backoff;
}

void cold_budget_note_hot(struct cluster *cluster, pageset pages)
{
	const uint64_t now = clock_now();

	ASSERT(cluster->backoff <= BACKOFF_MAX);
	if (!pages)
		return;
	if (!cold_budget_hot_pages(cluster, now)) {
		if (now > cluster->hot_until + PERIODS_TO_FORGET * cold_budget_hot_period(cluster))
			cluster->backoff = 0;
		if (cluster->backoff < BACKOFF_MAX)
			cluster->backoff++;
		cluster->hot_until = now + cold_budget_hot_period(cluster);
	}
	cluster->hot |= pages;
	cluster->hot_at = now;
}

pageset cold_budget_hot_pages(struct cluster *cluster, uint64_t now)
{
	if (cluster->hot && now >= cluster->hot_until)
		cluster->hot = 0;
	return cluster->hot;
}

static int64_t cold_budget_balance(void)
{
	const uint64_t earned = (clock_now() - budget.time) / cold_budget_share();

	ASSERT(budget.granted <= budget.most);
	budget.time += earned * cold_budget_share();
	budget.balance += (int64_t)earned;
	if (budget.balance > budget.most)
		budget.balance = budget.most;
	return budget.balance;
}

static bool cold_budget_is_steady(size_t size, uint64_t now)
{
	if (size > growth.size + growth.size / STEADY_SHARE)
		growth = (typeof(growth)){ now, size };
	/* A heap that only swings is steady, but one that has been emptied can grow anew. */
	if (size < growth.size / 2)
		growth.size = size;
	return now - growth.time >= STEADY_DELAYS * cold_budget_delay();
}

/* A growing heap is rehashed and scanned all over, and probes would waste the grant on that. */
void cold_budget_note_heap(size_t size, uint64_t now)
{
	const int64_t savings = (int64_t)(SAVINGS_LEAST + size / MIB * SAVINGS_FOR_A_MIB);

	if (savings > budget.most)
		budget.most = savings;
	if (cold_budget_is_steady(size, now) && savings > budget.granted) {
		budget.balance += savings - budget.granted;
		budget.granted = savings;
	}
}

void cold_budget_charge(uint64_t time)
{
	const int64_t before = cold_budget_balance();

	budget.balance -= (int64_t)time;
	counter_add(COUNTER_COLD_LOST_NS, time);
	counter_add(COUNTER_COLD_PAUSES, before >= 0 && budget.balance < 0);
}

enum cold_budget_state cold_budget_state(void)
{
	const int64_t balance = cold_budget_balance();

	if (balance >= 0)
		return COLD_BUDGET_IN_CREDIT;
	return -balance < (int64_t)SAVINGS_LEAST ? COLD_BUDGET_IN_DEBT : COLD_BUDGET_THRASHING;
}

void cold_budget_check(void)
{
	REQUIRE((int64_t)SAVINGS_LEAST <= budget.granted && budget.granted <= budget.most);
	for_each_cold_range(range) {
		for_each_cluster_of(cluster, range)
			REQUIRE(cluster->backoff <= BACKOFF_MAX &&
				(cluster->backoff || !cluster->hot));
	}
}
