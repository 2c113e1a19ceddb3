/* SPDX-License-Identifier: MIT */
/* exit() must not drop the fork handlers, since another thread may be between two of them. */
#include <stdlib.h>
#include <unistd.h>

#include "base/threads/fork.h"
#include "selftests/harness/spawn.h"

static bool must_fork;

/* This runs after the destructor in which the C library drops the program's own handlers. */
__attribute__((destructor(101))) static void fork_late(void)
{
	if (!must_fork)
		return;

	const pid_t child = fork();

	/* Only the child's handler counts a fork. */
	_exit(child ? spawn_wait(child) : fork_generation() != 1);
}

SUBPROGRAM(fork_during_exit)
{
	must_fork = true;
	exit(EXIT_FAILURE);
}

TEST(fork_handlers_outlast_a_program_that_contains_them)
{
	EXPECT_EQ(0, spawn_run(&(struct spawn){ .subprogram = "fork_during_exit" }));
}

TEST_HARNESS_MAIN
