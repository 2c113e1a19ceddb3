// SPDX-License-Identifier: MIT
/* On musl, a setting that asks for a part which is not built there costs a line and nothing else. */
#include <stdio.h>

#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"

SUBPROGRAM(work)
{
	heap_exercise();
}

TEST(each_setting_says_what_is_missing)
{
	static const char *const settings[][2] = {
		{ "FALLOW_COLD=0s", "COLD: Fallow has no cold pages" },
		{ "FALLOW_PROFILE=heap.pb.gz", "PROFILE: Fallow has no profiler" },
		{ "FALLOW_PAUSE=1ms", "PAUSE: Fallow has no collector" },
		{ "FALLOW_PERF=map", "PERF: Fallow has no code space" },
	};
	char line[128];

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		struct spawn host = { .subprogram = "work", .env = { settings[i][0] } };

		snprintf(line, sizeof(line), "fallow: ignoring FALLOW_%s on musl\n",
			 settings[i][1]);
		EXPECT_EQ(0, spawn_run(&host));
		EXPECT_STREQ(line, host.err);
	}
}

TEST(setting_that_turns_one_off_is_silent)
{
	struct spawn host = { .subprogram = "work",
			      .env = { "FALLOW_COLD=off", "FALLOW_PERF=off" } };

	EXPECT_EQ(0, spawn_run(&host));
	EXPECT_STREQ("", host.err);
}

TEST_HARNESS_MAIN
