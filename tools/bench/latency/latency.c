// SPDX-License-Identifier: MIT
/*
 * Serves requests at a fixed rate, or flat out, and measures each from when it was due. A thread that is early
 * sleeps. At a fixed rate the timed part begins as a concurrent cycle does, so that it never misses one.
 */
#include <stdio.h>
#include <string.h>

#include "tools/bench/heap/collector/collector.h"
#include "tools/bench/latency/pauses.h"
#include "tools/bench/latency/ring.h"
#include "tools/bench/shared/accounts.h"
#include "tools/bench/shared/buckets.h"
#include "tools/bench/shared/workers.h"
#include "tools/bench/support/measure.h"

#define SECOND INT64_C(1000000000)
#define THREADS_MAX 2

/* Latencies are counted in steps of 10 microseconds, up to two seconds. */
#define STEP_NS 10000
#define STEPS 200000

#define MAP_STEPS_PER_REQUEST 100
#define MESSAGES_PER_REQUEST 20

struct service {
	const char *name;
	const char *mode;
	size_t item_bytes;
	void (*create)(size_t items);
	void (*serve)(uint64_t *random, uint64_t number);
	/* Makes garbage in the old space as fast as it can. */
	void (*age)(uint64_t *random, uint64_t number);
};

struct latencies {
	int64_t longest;
	uint32_t counts[STEPS];
};

static const struct service *service;
static size_t items, requests, rate;
static uint64_t first_number;
static int64_t started_at;
static struct latencies latencies[THREADS_MAX];

static void latency_age_server(uint64_t *random, uint64_t number)
{
	accounts_replace(workload_random_below(random, (uint32_t)items), number);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void latency_serve_map(uint64_t *random, uint64_t number)
{
	(void)random;
	buckets_step(number * MAP_STEPS_PER_REQUEST, MAP_STEPS_PER_REQUEST);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void latency_serve_ring(uint64_t *random, uint64_t number)
{
	(void)random;
	ring_step(number * MESSAGES_PER_REQUEST, MESSAGES_PER_REQUEST);
}

static const struct service services[] = {
	{ "server", "shared", ACCOUNT_BYTES, accounts_create, accounts_serve, latency_age_server },
	{ "map", "local", BUCKETS_ENTRY_BYTES, buckets_create, latency_serve_map,
	  latency_serve_map },
	{ "ring", "local", RING_MESSAGE_BYTES, ring_create, latency_serve_ring,
	  latency_serve_ring },
};

static void latency_sleep(void *data)
{
	const int64_t due = *(const int64_t *)data;

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
			&(struct timespec){ due / SECOND, due % SECOND }, NULL);
}

static size_t latency_work(size_t index, size_t threads)
{
	struct latencies *own = &latencies[index];
	uint64_t random = index + 1;
	int64_t now = started_at;

	for (size_t i = index; !rate && i < requests; i += threads)
		service->serve(&random, first_number + i);
	for (size_t i = index; rate && i < requests; i += threads) {
		int64_t due = started_at + (int64_t)i * SECOND / (int64_t)rate, step;

		for (; now < due; now = measure_ns(CLOCK_MONOTONIC))
			collector_wait(latency_sleep, &due);
		service->serve(&random, first_number + i);
		now = measure_ns(CLOCK_MONOTONIC);
		step = (now - due) / STEP_NS;
		own->counts[step < STEPS ? step : STEPS - 1]++;
		own->longest = now - due > own->longest ? now - due : own->longest;
	}
	return 0;
}

static void latency_report(const char *metric, size_t one_in)
{
	size_t step = STEPS - 1;

	for (size_t slower = 0; step && (slower += latencies[0].counts[step] +
						   latencies[1].counts[step]) <= requests / one_in;)
		step--;
	measure_report(metric, (double)(step + 1) * STEP_NS / 1e6);
}

int main(int argc, char **argv)
{
	uint64_t random = 0;
	size_t threads;

	workload_expect_arguments(argc, 6,
				  "server|map|ring THREADS LIMIT_MIB LIVE_MIB REQUESTS RATE");
	for (size_t i = 0; i < sizeof(services) / sizeof(services[0]); i++)
		service = strcmp(services[i].name, argv[1]) ? service : &services[i];
	if (!service)
		workload_fail("'%s' is not server, map or ring", argv[1]);
	threads = workload_number(argv[2], 1, service == services ? THREADS_MAX : 1);
	items = workload_number(argv[4], 16, 32 * KIB) * MIB / service->item_bytes;
	requests = workload_number(argv[5], 1, INT32_MAX);
	rate = workload_number(argv[6], 0, INT32_MAX);
	run_start_in(argv[3], service->mode);

	service->create(items);
	pauses_listen();
	while (rate && !pauses_have_seen_steady_state())
		service->age(&random, first_number++);
	pauses_restart();
	run_restart();
	started_at = measure_ns(CLOCK_MONOTONIC);
	workers_run(latency_work, threads);
	measure_report("ops_per_s", (double)requests * 1e9 / (double)run_finish());
	pauses_report();
	if (rate) {
		latency_report("p99_ms", 100);
		latency_report("p999_ms", 1000);
		measure_report("max_latency_ms",
			       (double)(latencies[0].longest > latencies[1].longest ?
						latencies[0].longest :
						latencies[1].longest) /
				       1e6);
	}
	printf("%zu requests\n", requests);
	return 0;
}
