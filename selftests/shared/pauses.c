/* SPDX-License-Identifier: MIT */
/* A pause includes the wait for a safepoint, and a thread that causes a long one is named. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "selftests/harness/spawn.h"
#include "selftests/shared/support/team.h"

static atomic_bool is_ready, has_begun, is_done;
static useconds_t deafness;
static size_t stalls;

static void note_beginning(void *data)
{
	(void)data;
	atomic_store(&has_begun, true);
}

/* It would wait for ever if the listener heard of the pause only after the stop. */
static void *stall(void *unused)
{
	team_enter(team.heap);
	printf("%d", (int)gettid());
	atomic_store(&is_ready, true);
	for (size_t i = 0; i < stalls; i++) {
		ASSERT_TRUE(EVENTUALLY(atomic_exchange(&has_begun, false)));
		usleep(deafness);
		fallow_safepoint(world.thread);
	}
	team_await(&is_done);
	team_leave();
	return unused;
}

static void collect_beside_stalls(size_t count, useconds_t length)
{
	static const struct fallow_listener listener = { .size = sizeof(listener),
							 .pause_began = note_beginning };
	pthread_t thread;

	stalls = count;
	deafness = length;
	TEAM_OPEN(.limit = 0);
	ASSERT_EQ(0, fallow_listener_add(world.thread, &listener, NULL));
	thread = process_start_thread(stall, NULL);
	team_await(&is_ready);
	/* A pause may find the thread still parked from the last. */
	while (world_stats().pause_ns < count * length * 1000)
		world_collect(FALLOW_COLLECT_YOUNG);
	atomic_store(&is_done, true);
	team_join(thread);
}

TEST(figures_and_listeners_include_the_wait)
{
	collect_beside_stalls(1, 100000);
	EXPECT_EQ(1, world_collections());
	EXPECT_LE(100000000, world_stats().longest_pause_ns);
}

SUBPROGRAM(stall_twice)
{
	collect_beside_stalls(2, 1500000);
}

TEST(thread_that_keeps_the_others_waiting_is_named_once)
{
	struct spawn spawn = { .subprogram = "stall_twice" };
	char pattern[64];

	ASSERT_EQ(0, spawn_run(&spawn));
	snprintf(pattern, sizeof(pattern), "fallow: thread %.10s has kept * waiting*", spawn.out);
	EXPECT_MATCH(pattern, spawn.err);
	EXPECT_EQ(strrchr(spawn.err, '\n'), strchr(spawn.err, '\n'));
}

TEST_HARNESS_MAIN
