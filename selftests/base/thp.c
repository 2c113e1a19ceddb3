/* SPDX-License-Identifier: MIT */
/* Reads the huge-page settings from mock trees in the test's own directory. */
#include <stdio.h>
#include <sys/stat.h>

#include "base/kernel/geometry.h"
#include "base/kernel/thp.h"
#include "selftests/harness/harness.h"

/* A @size of 0 is the top-level file. */
static void put(size_t size, const char *text)
{
	char directory[64] = ".", path[128];
	FILE *file;

	if (size)
		snprintf(directory, sizeof(directory), "hugepages-%zukB", size / KIB);
	mkdir(directory, 0700);
	snprintf(path, sizeof(path), "%s/enabled", directory);
	file = fopen(path, "w");
	ASSERT_TRUE(file);
	fputs(text, file);
	ASSERT_EQ(0, fclose(file));
}

static void expect_setting(const char *word, bool is_per_size)
{
	const struct thp_setting setting = fallow_thp_read(".");

	EXPECT_STREQ(word, setting.word);
	EXPECT_EQ(is_per_size, setting.is_per_size);
}

TEST(setting_for_the_size_overrides_the_top_level_one)
{
	put(0, "[always] madvise never\n");
	put(geometry_huge_page(), "always inherit madvise [never]\n");
	expect_setting("never", true);
	put(0, "always madvise [never]\n");
	put(geometry_huge_page(), "always inherit [madvise] never\n");
	expect_setting("madvise", true);
}

TEST(top_level_setting_counts_where_the_size_inherits_or_has_none)
{
	put(0, "always [madvise] never\n");
	put(geometry_huge_page() / 2, "always inherit madvise [never]\n");
	expect_setting("madvise", false);
	put(geometry_huge_page(), "always [inherit] madvise never\n");
	expect_setting("madvise", false);
}

TEST(absent_or_masked_files_say_nothing)
{
	expect_setting("", false);
	put(0, "");
	expect_setting("", false);
}

TEST_HARNESS_MAIN
