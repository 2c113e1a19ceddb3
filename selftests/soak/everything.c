// SPDX-License-Identifier: MIT
/*
 * Runs every activity at once, in rounds, for SELFTEST_SECONDS. Each round has new threads, a fork, and
 * its own choice of system calls that fail. SELFTEST_SEED chooses another run.
 */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/kernel/inject.h"
#include "selftests/harness/spawn.h"
#include "selftests/soak/support/gauges.h"
#include "selftests/soak/support/soak.h"
#include "uffd/mode.h"

#define SECONDS 4
#define SECONDS_TO_JUDGE 120 /* growth */
#define ROUNDS_LEAST 4
#define PAUSE_US 200000

/* A round that takes this long has hung. */
#define ROUND_SECONDS_MOST 120

static struct worker workers[] = {
	{ .name = "blocks", .work = blocks_work },
	{ .name = "blocks", .work = blocks_work },
	{ .name = "heaps", .work = heaps_work },
	{ .name = "heaps", .work = heaps_work },
	{ .name = "functions", .work = functions_work },
	{ .name = "snapshots", .work = snapshots_work },
};

static atomic_bool is_round_over;

bool soak_step(struct worker *worker, bool succeeded)
{
	worker->done += succeeded;
	worker->refused += !succeeded;
	return !is_round_over;
}

static void *run_worker(void *argument)
{
	struct worker *worker = argument;

	worker->work(worker);
	return NULL;
}

static void start_failures(uint64_t *random)
{
	for (enum inject_call call = 0; call < INJECT_CALL_COUNT; call++) {
		if (soak_pick(random, 4) == 0)
			fallow_inject(call, 2 + soak_pick(random, 30),
				      call == INJECT_WRITE ? ENOSPC : ENOMEM);
	}
}

static void stop_failures(void)
{
	for (enum inject_call call = 0; call < INJECT_CALL_COUNT; call++)
		fallow_inject(call, 0, 0);
}

static void check_everything(void)
{
	blocks_check_archive();
	heaps_check_shared();
	functions_check_first();
	fallow_malloc_check();
}

static void be_a_child(void)
{
	alarm(ROUND_SECONDS_MOST * harness_timeout_scale());
	check_everything();
	heap_churn((uint64_t)getpid(), 200);
	/* Any other way out would leave a profile. */
	(void)raise(SIGKILL);
}

/* A child that cannot be given all that it should have aborts. Its parent must not suffer. */
static void fork_amid_failures(void)
{
	const pid_t child = fork();
	int status;

	if (!child)
		(void)raise(SIGKILL);
	status = spawn_wait(child);
	ASSERT_TRUE(status == -SIGKILL || status == -SIGABRT);
}

static uint64_t count_refusals(void)
{
	uint64_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(workers); i++)
		count += workers[i].refused;
	return count;
}

static void run_round(unsigned int round, uint64_t *random)
{
	const uint64_t refusals = count_refusals();
	pthread_t threads[ARRAY_SIZE(workers)];

	alarm(ROUND_SECONDS_MOST * harness_timeout_scale());
	is_round_over = false;
	for (size_t i = 0; i < ARRAY_SIZE(workers); i++)
		threads[i] = process_start_thread(run_worker, &workers[i]);
	if (round % 2)
		start_failures(random);
	if (soak_pick(random, 2))
		fallow_cold_trim(0, NULL);
	usleep(PAUSE_US);
	if (round % 2)
		fork_amid_failures();
	else
		ASSERT_EQ(-SIGKILL, spawn_fork(be_a_child));
	usleep(PAUSE_US);
	is_round_over = true;
	for (size_t i = 0; i < ARRAY_SIZE(workers); i++)
		process_join_thread(threads[i]);
	stop_failures();
	ASSERT_TRUE(round % 2 || count_refusals() == refusals);
	snapshots_check_file(random);

	blocks_renew_archive(random);
	if (round % 4 == 3) {
		check_everything();
		ASSERT_EQ(0, fallow_profile_write(0, "profile", FALLOW_PROFILE_PPROF, NULL));
	}
}

static void report(unsigned int rounds)
{
	const struct fallow_stats stats = heap_stats();
	unsigned long failures = 0;

	for (enum inject_call call = 0; call < INJECT_CALL_COUNT; call++)
		failures += fallow_injected(call);
	TH_LOG("%u rounds and forks, %lu failed calls, %lu collections, %lu MiB evicted, in %s mode",
	       rounds, failures,
	       stats.young_collections + stats.old_collections + stats.full_collections,
	       stats.cold_evicted_bytes / MIB, fallow_pager_mode_name(stats.pager_mode));
	for (size_t i = 0; i < ARRAY_SIZE(workers); i++) {
		TH_LOG("%-10s %lu steps, and %lu refused", workers[i].name, workers[i].done,
		       workers[i].refused);
		EXPECT_LT(0, workers[i].done);
	}
	EXPECT_LT(0, failures);
	if (fallow_cold_trim(0, NULL) == 0)
		EXPECT_LT(0, heap_stats().cold_evicted_bytes);
	else
		EXPECT_FALSE(getenv("FALLOW_COLD") && fallow_pager_probe().can_move);
}

FIXTURE(soak){};
FIXTURE_MODES(soak);

static void ask_for_cold_pages(void)
{
	if (modes_expected() >= FALLOW_PAGER_UFFD && modes_faults_permitted()) {
		setenv("FALLOW_COLD", "5ms", 1);
		setenv("FALLOW_COLD_DIR", ".", 1);
	}
}

static void run_rounds(void)
{
	const time_t seconds = (time_t)harness_setting("SELFTEST_SECONDS", SECONDS);
	uint64_t random = harness_setting("SELFTEST_SEED", 0);
	unsigned int round = 0;
	time_t start, passed;

	blocks_open();
	heap_await_mode(modes_expected());
	heaps_open();
	functions_open();
	for (size_t i = 0; i < ARRAY_SIZE(workers); i++) {
		workers[i].random = 2 * pattern_random(&random) + i;
		if (workers[i].work == heaps_work)
			heaps_open_local(&workers[i]);
	}
	for (start = time(NULL); (passed = time(NULL) - start) < seconds || round < ROUNDS_LEAST;) {
		run_round(round++, &random);
		if (passed < seconds)
			gauges_read((size_t)(passed * GAUGES_PERIODS / seconds));
	}
	check_everything();
	report(round);
	if (seconds >= SECONDS_TO_JUDGE)
		gauges_expect_flat();
	heap_await_mode(modes_expected());
}

/* These have an alarm of their own for each round. */
#define SOAK_TEST(name, ...)                                                                  \
	TEST_F_WITH(soak, name, .timeout = 30 * 24 * 3600, .before_exec = ask_for_cold_pages, \
		    .env = { "FALLOW_PROFILE=profile", "FALLOW_RETURN_AFTER=200ms", __VA_ARGS__ })

SOAK_TEST(everything_holds_and_nothing_grows)
{
	run_rounds();
}

SOAK_TEST(concurrent_cycles_agree_with_stopped_ones, "FALLOW_PAUSE=1ms", "FALLOW_STRESS=2000",
	  "FALLOW_VERIFY=on")
{
	run_rounds();
	TH_LOG("%lu concurrent cycles in the shared heap", heaps_count_concurrent());
	EXPECT_LT(0, heaps_count_concurrent());
}

TEST_HARNESS_MAIN
