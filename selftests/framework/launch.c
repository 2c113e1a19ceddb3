// SPDX-License-Identifier: MIT
/* A test's process starts with the user, environment and limits that it asked for. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "selftests/harness/modes.h"
#include "selftests/harness/spawn.h"

FIXTURE(launch){};
FIXTURE_MODES(launch);

TEST_F(launch, variant_sets_mode_and_user)
{
	static const char *const names[] = { "off", "thread", "uffd", "faults" };

	EXPECT_STREQ(names[variant->asked], getenv("FALLOW_PAGER"));
	EXPECT_EQ(variant->user == USER_ROOT, geteuid() == 0);
	EXPECT_EQ(getpid(), getpgrp());
	EXPECT_LE(0, open("new", O_WRONLY | O_CREAT | O_EXCL, 0600));
	EXPECT_EQ(0, access(harness_helper_path("outcomes"), X_OK));
}

static void limit_descriptors(void)
{
	const struct rlimit limit = { 17, 17 };

	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &limit));
}

TEST_WITH(options_take_effect, .env = { "COLOUR=green", "PATH" }, .before_exec = limit_descriptors)
{
	EXPECT_STREQ("green", getenv("COLOUR"));
	EXPECT_NULL(getenv("PATH"));
	EXPECT_EQ(17, sysconf(_SC_OPEN_MAX));
}

SUBPROGRAM(echo)
{
	printf("%s %s", argument, getenv("COLOUR"));
	EXPECT_STREQ("good", argument);
}

TEST(subprogram_gives_output_and_status)
{
	struct spawn echo = { .subprogram = "echo", .argument = "good", .env = { "COLOUR=red" } };

	EXPECT_EQ(0, spawn_run(&echo));
	EXPECT_STREQ("good red", echo.out);
	echo.argument = "meant to fail";
	EXPECT_EQ(1, spawn_run(&echo));
	EXPECT_MATCH("*launch.c:*: expected*", echo.err);
}

TEST_HARNESS_MAIN
