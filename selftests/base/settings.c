/* SPDX-License-Identifier: MIT */
/* What each FALLOW_ variable comes to, as a fresh process reads it. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/kernel/clock.h"
#include "base/settings.h"
#include "numa/setting.h"
#include "selftests/harness/spawn.h"

static const char *const off_words[] = { "0", "off", "No", "FALSE", "none", " 0 ", "\tNone\r\n" };

static void print_path(const char *name, const struct filename *filename)
{
	char path[PATH_MAX] = "";

	if (filename->text)
		ASSERT_EQ(0, filename_expand(filename, FILENAME_OWNED, path));
	printf("%s=%s;", name, path);
}

static void print_time(const char *name, uint64_t time)
{
	if (time == NEVER)
		printf("%s=never;", name);
	else
		printf("%s=%" PRIu64 ";", name, time);
}

SUBPROGRAM(print)
{
	settings_complain();
	printf(";PAGER=%s;LIMIT=%d;HUGE_PAGES=%d;", fallow_settings_pager(),
	       settings.limit != SIZE_MAX, settings.huge_pages);
	printf("NUMA=%d;", !settings.numa || setting_request(settings.numa) != TOPOLOGY_IGNORED);
	printf("TRACKING=%d;PERF=%d;", settings.tracking != SETTINGS_OFF,
	       settings.perf != SETTINGS_PERF_OFF);
	printf("VERIFY=%d;STRESS=%zu;PROFILE_PID=%d;", settings.verify, settings.stress,
	       (int)settings.profile_pid);
	print_time("RETURN_AFTER", settings.return_after);
	print_time("COLD", settings.cold);
	print_time("PAUSE", settings.pause);
	print_path("COLD_DIR", &settings.cold_directory);
	print_path("STATS", &settings.stats);
	print_path("HEAP_DUMP", &settings.heap_dump);
	print_path("PROFILE", &settings.profile);
	ASSERT_EQ(0, fflush(stdout));
	/* No figures or profile are wanted. */
	_exit(0);
}

/* The variable was first given the value @earlier, under its name in lower case. */
static void expect_after(const char *earlier, const char *name, const char *value,
			 const char *reading)
{
	char first[64], second[64], pattern[PATH_MAX + 64];
	struct spawn host = { .subprogram = "print", .env = { first, second } };

	snprintf(first, sizeof(first), "fallow_%s=%s", name, earlier);
	snprintf(second, sizeof(second), "FALLOW_%s=%s", name, value);
	snprintf(pattern, sizeof(pattern), "*;%s=%s;*", name, reading);
	ASSERT_EQ(0, spawn_run(&host));
	if (!EXPECT_STREQ("", host.err) || !EXPECT_MATCH(pattern, host.out))
		TH_LOG("with %s", second);
}

static void expect_reading(const char *name, const char *value, const char *reading)
{
	expect_after("", name, value, reading);
}

TEST(every_word_for_off_turns_every_feature_off)
{
	static const struct {
		const char *name;
		const char *on;
		const char *reading;
	} features[] = {
		{ "PAGER", "thread", "off" }, { "LIMIT", "1G", "0" },
		{ "HUGE_PAGES", "on", "0" },  { "NUMA", "local", "0" },
		{ "TRACKING", "on", "0" },    { "PERF", "map", "0" },
		{ "VERIFY", "on", "0" },      { "STRESS", "9", "0" },
		{ "PROFILE_PID", "9", "0" },  { "COLD", "1s", "never" },
		{ "COLD_DIR", ".", "" },      { "STATS", "file", "" },
		{ "HEAP_DUMP", "file", "" },  { "PROFILE", "file", "" },
		{ "PAUSE", "1ms", "never" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		for (size_t word = 0; word < ARRAY_SIZE(off_words); word++)
			expect_after(features[i].on, features[i].name, off_words[word],
				     features[i].reading);
	}
}

TEST(zero_is_a_time_to_return_after_and_the_other_words_are_never)
{
	for (size_t word = 0; word < ARRAY_SIZE(off_words); word++)
		expect_reading("RETURN_AFTER", off_words[word],
			       strchr(off_words[word], '0') ? "0" : "never");
}

TEST(cold_delay_of_zero_needs_a_unit)
{
	expect_reading("COLD", "0s", "0");
	expect_reading("COLD", "0 ms\r", "0");
	expect_reading("COLD", "0.0", "never");
	expect_reading("COLD", "00", "never");
	expect_reading("COLD", "0.5", "500000000");
}

TEST(paths_lose_the_space_around_them)
{
	static const char *const names[] = { "COLD_DIR", "STATS", "HEAP_DUMP", "PROFILE" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		expect_reading(names[i], " /no/a b \r", "/no/a b");
		expect_reading(names[i], "./off\r\n", "/*/./off");
		expect_reading(names[i], "offset", "/*/offset");
	}
}

TEST(path_that_outgrows_its_buffer_is_refused)
{
	static char name[PATH_MAX], path[PATH_MAX];
	struct filename filename;

	memset(name, '/', PATH_MAX - 1);
	ASSERT_TRUE(filename_set(&filename, name));
	EXPECT_EQ(0, filename_expand(&filename, FILENAME_OWNED, path));
	EXPECT_STREQ(name, path);
	EXPECT_EQ(-ENAMETOOLONG, filename_expand(&filename, FILENAME_BORROWED, path));
}

TEST_HARNESS_MAIN
