/* SPDX-License-Identifier: MIT */
/* Sizes, times and words as people type them. */
#include "base/text/parse.h"
#include "base/compiler.h"
#include "base/kernel/clock.h"
#include "selftests/harness/harness.h"

struct reading {
	const char *text;
	uint64_t value;
};

static void expect_readings(bool (*parse)(const char *text, uint64_t *value),
			    const struct reading *readings, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t value = 1;

		if (!EXPECT_TRUE(parse(readings[i].text, &value)) ||
		    !EXPECT_EQ(readings[i].value, value))
			TH_LOG("reading '%s'", readings[i].text);
	}
}

TEST(sizes_have_binary_units_in_any_spelling)
{
	static const struct reading readings[] = {
		{ "0", 0 },
		{ "4096", 4096 },
		{ "4096B", 4096 },
		{ "64k", 64 * KIB },
		{ "512M", 512 * MIB },
		{ "512MiB", 512 * MIB },
		{ " 512 mb\r\n", 512 * MIB },
		{ "512Mi", 512 * MIB },
		{ "1g", GIB },
		{ "1.5G", 3 * GIB / 2 },
		{ ".5g", GIB / 2 },
		{ "2.G", 2 * GIB },
		{ "010M", 10 * MIB },
		{ "3TB", 3 * KIB * GIB },
	};

	expect_readings(parse_size, readings, ARRAY_SIZE(readings));
}

TEST(times_have_units_or_are_seconds)
{
	static const struct reading readings[] = {
		{ "0", 0 },
		{ "3", 3 * SECOND },
		{ "2.5s", 2500 * MILLISECOND },
		{ "0.1 S", 100 * MILLISECOND },
		{ "250MS", 250 * MILLISECOND },
		{ "500us", 500 * MICROSECOND },
		{ "2m", 120 * SECOND },
		{ "1 Minute", 60 * SECOND },
		{ "1.5h", 5400 * SECOND },
	};

	expect_readings(parse_duration, readings, ARRAY_SIZE(readings));
}

TEST(what_is_ambiguous_or_out_of_range_is_refused)
{
	static const char *const texts[] = {
		"",	 " ",	".",	"M",  "-1",  "1,5",   "1,024", "1 2",
		"1.2.3", "1e3", "0x10", "1x", "nan", "1m30s", "1 m m", "99999999999999999999999",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		uint64_t value = 7;

		if (!EXPECT_FALSE(parse_size(texts[i], &value) || parse_duration(texts[i], &value)))
			TH_LOG("reading '%s'", texts[i]);
		EXPECT_EQ(7, value);
	}
}

TEST(words_match_whole_in_any_case)
{
	EXPECT_TRUE(parse_is_one_of(" oFF\t", "on|off"));
	EXPECT_FALSE(parse_is_one_of("of", "on|off"));
	EXPECT_FALSE(parse_is_one_of("offs", "on|off"));
	EXPECT_FALSE(parse_is_one_of("", "on|off"));
}

TEST(space_is_trimmed_from_the_ends_alone)
{
	const char *text = " \ta b\r\n", *blank = " \r";

	EXPECT_EQ(3, parse_trim(&text));
	EXPECT_STREQ("a b\r\n", text);
	EXPECT_EQ(0, parse_trim(&blank));
}

TEST_HARNESS_MAIN
