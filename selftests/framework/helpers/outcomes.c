// SPDX-License-Identifier: MIT
/* Tests that end in every possible way, most of them badly, for harness.sh to run. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "selftests/harness/spawn.h"

TEST(passes)
{
	int evaluations = 0;

	EXPECT_EQ(0, evaluations++);
	ASSERT_EQ(1, evaluations);
	EXPECT_LT(-1, SIZE_MAX);
	EXPECT_NE(NULL, &evaluations);
	EXPECT_STREQ("a", "a");
	EXPECT_MATCH("a*c", "abc");
}

TEST(fails_every_relation)
{
	EXPECT_EQ(-1, SIZE_MAX);
	EXPECT_NE(1, 1);
	EXPECT_LT(1, 1);
	EXPECT_LE(2, 1);
	EXPECT_GT(1, 1);
	EXPECT_GE(1, 2);
	EXPECT_TRUE(0);
	EXPECT_FALSE(2);
	EXPECT_NULL("");
	EXPECT_STREQ("a", NULL);
	EXPECT_STRNE("a", "a");
	EXPECT_MATCH("a*c", "abcd");
}

TEST(skips)
{
	SKIP("reason %d", 7);
}

TEST(skips_after_failing)
{
	EXPECT_EQ(1, 2);
	SKIP("too late");
}

TEST(checks_nothing)
{
}

TEST(crashes)
{
	raise(SIGUSR1);
}

TEST(exits_early)
{
	EXPECT_EQ(1, 1);
	exit(0);
}

static void exit_badly(void)
{
	_exit(3);
}

TEST(fails_at_exit)
{
	EXPECT_EQ(0, atexit(exit_badly));
}

/* Its child holds a lock on the file that LOCK names for as long as it lives. */
TEST_WITH(hangs, .timeout = 1)
{
	if (fork() == 0)
		execlp("flock", "flock", getenv("LOCK"), "sleep", "1000", NULL);
	pause();
}

TEST_SIGNAL(gets_its_signal, SIGABRT)
{
	abort();
}

TEST_SIGNAL(gets_another_signal, SIGABRT)
{
	raise(SIGUSR1);
}

TEST_SIGNAL(gets_no_signal, SIGABRT)
{
	EXPECT_EQ(1, 1);
}

TEST_WITH(says_its_message, .signal = SIGABRT, .message = "last *")
{
	fputs("first\nlast words\n", stderr);
	abort();
}

TEST_WITH(says_another_message, .signal = SIGABRT, .message = "last *")
{
	fputs("other words\n", stderr);
	abort();
}

static void fail(void)
{
	EXPECT_EQ(5, 6);
}

static void *fail_in_thread(void *argument)
{
	fail();
	return argument;
}

TEST(fails_in_a_thread)
{
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, fail_in_thread, NULL));
	pthread_join(thread, NULL);
}

TEST(fails_in_a_fork)
{
	spawn_fork(fail);
}

TEST(fails_without_descriptors)
{
	closefrom(0);
	fail();
}

TEST_WITH(fails_before_exec, .before_exec = fail)
{
	EXPECT_EQ(1, 1);
}

FIXTURE(shape)
{
	int corners;
};

FIXTURE_VARIANT(shape)
{
	int sides;
};

FIXTURE_VARIANT_ADD(shape, triangle){ .sides = 3 };
FIXTURE_VARIANT_ADD(shape, square){ .sides = 4 };

FIXTURE_SETUP(shape)
{
	self->corners = variant->sides;
}

FIXTURE_TEARDOWN(shape)
{
	TH_LOG("teardown of %d", self->corners);
}

TEST_F(shape, has_three_corners)
{
	ASSERT_EQ(3, self->corners);
	TH_LOG("past the assertion");
}

TEST_HARNESS_MAIN
