// SPDX-License-Identifier: MIT
/* Another preload wraps the C library's functions, before Fallow or after it. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"

FIXTURE(wrapped){};
FIXTURE_MODES(wrapped);

SUBPROGRAM(work)
{
	struct chain *chain = heap_start_pager();

	heap_start_churning();
	heap_exercise();
	heap_stop_churning();
	ASSERT_EQ(0, unshare(CLONE_THREAD));
	ASSERT_EQ(0, spawn_fork(heap_exercise));
	heap_release(chain);
	fallow_trim();
}

static void expect_work_with(const char *first, const char *second)
{
	struct spawn host = { .subprogram = "work", .env = { NULL, "FALLOW_RETURN_AFTER=1ms" } };
	char *preloads;

	ASSERT_LT(0, asprintf(&preloads, "LD_PRELOAD=%s %s", first, second));
	host.env[0] = preloads;
	EXPECT_EQ(0, spawn_run(&host));
	free(preloads);
}

TEST_F(wrapped, allocator_calls_none_of_the_wrappers)
{
	const char *fallow = getenv("LD_PRELOAD"), *meddler = harness_helper_path("libmeddler.so");

	expect_work_with(meddler, fallow);
	expect_work_with(fallow, meddler);
}

TEST_HARNESS_MAIN
