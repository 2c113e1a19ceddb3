/* SPDX-License-Identifier: MIT */
/* Which kernels are refused beside swap. */
#include "cold/obstacle.h"
#include "selftests/harness/harness.h"

TEST(releases_before_the_fix_are_refused)
{
	static const char *const releases[] = { "6.8.0-51-generic",	   "6.11.11",
						"6.12.36+deb13-amd64",	   "6.13-rc1",
						"6.14.11-300.fc42.x86_64", "6.15.4" };

	for (size_t i = 0; i < ARRAY_SIZE(releases); i++)
		EXPECT_TRUE(obstacle_release_mishandles_swap(releases[i]));
}

TEST(releases_with_the_fix_are_not)
{
	static const char *const releases[] = { "6.12.37", "6.12.122+deb12-cloud-amd64",
						"6.15.5-arch1-1", "6.16", "7.0.0" };

	for (size_t i = 0; i < ARRAY_SIZE(releases); i++)
		EXPECT_FALSE(obstacle_release_mishandles_swap(releases[i]));
}

TEST_HARNESS_MAIN
