/* SPDX-License-Identifier: MIT */
/* The files in which perf finds the names of code. */
#include <fcntl.h>
#include <stdio.h>

#include "selftests/code/support/space.h"

static const char *map_path(void)
{
	static char path[64];

	(void)snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	return path;
}

static struct fallow_code *install_named(const char *name)
{
	static const char bytes[0x20];
	struct fallow_code *code = fallow_code_install(space, bytes, sizeof(bytes), name, NULL);

	ASSERT_NE(NULL, code);
	return code;
}

static void expect_map(const char *pattern)
{
	char text[4096];

	process_read_file(map_path(), text, sizeof(text));
	EXPECT_EQ(0, unlink(map_path()));
	EXPECT_MATCH(pattern, text);
}

TEST_WITH(map_has_a_line_for_each_named_block, .env = { "FALLOW_PERF= Map " })
{
	char expected[128];

	unlink(map_path());
	ASSERT_NE(NULL, SPACE_TRY());
	install_named(NULL);
	(void)snprintf(expected, sizeof(expected), "%lx 20 two[?]0 ff lines %%s\n",
		       (uintptr_t)install_named("two\n0 ff lines %s")->start);
	expect_map(expected);
}

static void name_more(void)
{
	install_named("child");
	expect_map("* 20 kept\n* 20 child\n");
}

TEST_WITH(child_has_a_map_of_its_own_with_the_code_it_inherits, .env = { "FALLOW_PERF=map" })
{
	unlink(map_path());
	ASSERT_NE(NULL, SPACE_TRY());
	install_named("kept");
	EXPECT_EQ(0, spawn_fork(name_more));
	expect_map("* 20 kept\n");
}

TEST_WITH(planted_link_is_not_followed, .env = { "FALLOW_PERF=map" },
	  .message = "fallow: perf will lack the names of code: cannot write /tmp/perf-*")
{
	char target[64];

	(void)snprintf(target, sizeof(target), "/proc/%d/cwd/victim", getpid());
	unlink(map_path());
	ASSERT_EQ(0, symlink(target, map_path()));
	ASSERT_NE(NULL, SPACE_TRY());
	install_named("name");
	EXPECT_EQ(0, unlink(map_path()));
	EXPECT_NE(0, access("victim", F_OK));
}

TEST(no_file_is_written_unasked)
{
	unlink(map_path());
	ASSERT_NE(NULL, SPACE_TRY());
	install_named("name");
	EXPECT_NE(0, access(map_path(), F_OK));
}

TEST_HARNESS_MAIN
