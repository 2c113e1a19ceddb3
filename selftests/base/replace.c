/* SPDX-License-Identifier: MIT */
/* Replacing a file changes its contents and nothing else about it, and FALLOW_STATS does so. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files/replace.h"
#include "selftests/harness/filter.h"
#include "selftests/harness/process.h"
#include "selftests/harness/spawn.h"

static int put(const char *path, const char *text)
{
	return fallow_replace_file(path, text, strlen(text));
}

static const char *contents(const char *path)
{
	static char text[4096];

	process_read_file(path, text, sizeof(text));
	return text;
}

static struct stat status_of(const char *path)
{
	struct stat status;

	ASSERT_EQ(0, stat(path, &status));
	return status;
}

static void expect_to_grow_and_shrink(const char *path, const char *alias)
{
	glob_t found;

	EXPECT_EQ(0, put(path, "much longer than before"));
	EXPECT_STREQ("much longer than before", contents(alias));
	EXPECT_EQ(0, put(path, "short"));
	EXPECT_STREQ("short", contents(alias));
	EXPECT_EQ(GLOB_NOMATCH, glob(".fallow-*", 0, NULL, &found));
}

TEST(permissions_are_kept)
{
	umask(077);
	ASSERT_EQ(0, put("file", "old"));
	EXPECT_EQ(0600, status_of("file").st_mode & ACCESSPERMS);
	ASSERT_EQ(0, chmod("file", 0664));
	expect_to_grow_and_shrink("file", "file");
	EXPECT_EQ(0664, status_of("file").st_mode & ACCESSPERMS);
}

TEST(links_still_lead_to_the_file)
{
	ASSERT_EQ(0, symlink("file", "soft"));
	expect_to_grow_and_shrink("soft", "file");
	ASSERT_EQ(0, link("file", "hard"));
	expect_to_grow_and_shrink("hard", "file");
}

TEST_WITH(owner_is_kept, .user = USER_ROOT)
{
	ASSERT_EQ(0, put("file", "old"));
	ASSERT_EQ(0, chown("file", HARNESS_NOBODY, HARNESS_NOBODY));
	expect_to_grow_and_shrink("file", "file");
	EXPECT_EQ(HARNESS_NOBODY, status_of("file").st_uid);
}

TEST_WITH(file_and_not_its_directory_must_be_writable, .user = USER_ORDINARY)
{
	ASSERT_EQ(0, put("file", "old"));
	ASSERT_EQ(0, chmod(".", 0500));
	expect_to_grow_and_shrink("file", "file");
	ASSERT_EQ(0, chmod(".", 0700) || chmod("file", 0400));
	EXPECT_EQ(-EACCES, put("file", "new"));
	EXPECT_STREQ("short", contents("file"));
}

TEST(open_descriptor_is_appended_to)
{
	char path[32];

	ASSERT_EQ(0, put("log", "earlier "));
	snprintf(path, sizeof(path), "/dev/fd/%d", open("log", O_WRONLY | O_CLOEXEC));
	EXPECT_EQ(0, put(path, "later"));
	EXPECT_STREQ("earlier later", contents("log"));
}

SUBPROGRAM(leave)
{
}

TEST(figures_go_to_standard_error_on_request)
{
	struct spawn host = { .subprogram = "leave", .env = { "FALLOW_STATS=/dev/stderr" } };

	ASSERT_EQ(0, spawn_run(&host));
	EXPECT_MATCH("{*\"live_bytes\"*}\n", host.err);
}

TEST(figures_are_written_under_a_services_filter)
{
	struct spawn host = { .subprogram = "leave",
			      .env = { "FALLOW_STATS=file" },
			      .before_exec = filter_like_redis_unit };

	ASSERT_EQ(0, put("file", "old"));
	ASSERT_EQ(0, spawn_run(&host));
	EXPECT_MATCH("{*\"live_bytes\"*}\n", contents("file"));
}

SUBPROGRAM(forbid_writing_files)
{
	const struct filter_rule rule = { SYS_openat, FILTER_KILL, 2, O_ACCMODE, O_WRONLY };

	filter_install(&rule, 1, 0);
}

TEST(figures_are_not_written_once_a_filter_has_arrived)
{
	struct spawn host = { .subprogram = "forbid_writing_files",
			      .env = { "FALLOW_STATS=file" } };

	ASSERT_EQ(0, put("file", "old"));
	ASSERT_EQ(0, spawn_run(&host));
	EXPECT_STREQ("fallow: FALLOW_STATS is not written: a seccomp filter has arrived\n",
		     host.err);
	EXPECT_STREQ("old", contents("file"));
}

TEST_HARNESS_MAIN
