/* SPDX-License-Identifier: MIT */
/* Whatever goes wrong while saving, the old file stays whole and nothing is left beside it. */
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "selftests/snapshot/support/files.h"

FIXTURE(replaced){};

FIXTURE_VARIANT(replaced)
{
	bool lacks_tmpfile;
};

FIXTURE_VARIANT_ADD(replaced, unnamed){ false };
FIXTURE_VARIANT_ADD(replaced, named){ true };

static void save_old_file(void)
{
	list_grow(0, 10, FALLOW_SPACE_OLD);
	ASSERT_EQ(0, TRY_SAVE(PATH));
	list_grow(0, NODES - 10, FALLOW_SPACE_OLD);
}

FIXTURE_SETUP(replaced)
{
	fallow_inject(INJECT_TMPFILE, variant->lacks_tmpfile, EOPNOTSUPP);
	WORLD_OPEN();
}

static void expect_file(size_t nodes)
{
	files_restore();
	EXPECT_EQ(nodes, list_check(0, 1));
}

TEST_F(replaced, new_file_keeps_the_old_ones_mode_and_links_to_it)
{
	struct stat status;

	save_old_file();
	ASSERT_EQ(0, chmod(PATH, 0660));
	ASSERT_EQ(0, symlink(PATH, "link"));
	ASSERT_EQ(0, TRY_SAVE("link", .uncompressed = true));
	ASSERT_EQ(0, stat(PATH, &status));
	EXPECT_EQ(0660, status.st_mode & ACCESSPERMS);
	EXPECT_EQ(2, files_count());
	expect_file(NODES);
}

TEST_F(replaced, links_are_followed_to_a_file_that_is_not_there_yet)
{
	ASSERT_EQ(0, mkdir("links", 0700));
	ASSERT_EQ(0, symlink("second", "links/first"));
	ASSERT_EQ(0, symlink("../" PATH, "links/second"));
	ASSERT_EQ(0, symlink("loop", "links/loop"));
	list_grow(0, 10, FALLOW_SPACE_OLD);
	EXPECT_EQ(-ELOOP, TRY_SAVE("links/loop"));
	ASSERT_EQ(0, TRY_SAVE("links/first"));
	expect_file(10);
}

TEST_F(replaced, directory_that_cannot_be_synced_is_reported)
{
	save_old_file();
	fallow_inject(INJECT_FSYNC, 2, EIO);
	EXPECT_EQ(-EIO, TRY_SAVE(PATH));
	EXPECT_STREQ(PATH " is saved, but a crash may undo that: Input/output error",
		     error.message);
	expect_file(NODES);
}

TEST_F(replaced, full_disk_leaves_the_old_file)
{
	ASSERT_EQ(0, mkdir("small", 0700));
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("none", "small", "tmpfs", 0, "size=3m"))
		SKIP("this user may not mount a file system");
	ASSERT_EQ(0, chdir("small"));
	save_old_file();
	EXPECT_EQ(-ENOSPC, TRY_SAVE(PATH, .uncompressed = true));
	EXPECT_STREQ("cannot save " PATH ": No space left on device", error.message);
	EXPECT_EQ(1, files_count());
	expect_file(10);
}

TEST_F(replaced, any_write_or_sync_may_fail)
{
	save_old_file();
	for (unsigned int period = 1; period <= 10; period += 3) {
		fallow_inject(INJECT_WRITE, period, EIO);
		EXPECT_EQ(-EIO, TRY_SAVE(PATH, .uncompressed = true));
	}
	fallow_inject(INJECT_WRITE, 0, 0);
	fallow_inject(INJECT_FSYNC, 1, EDQUOT);
	EXPECT_EQ(-EDQUOT, TRY_SAVE(PATH));
	EXPECT_EQ(1, files_count());
	expect_file(10);
}

static void kill_on_second_visit(void *object HARNESS_UNUSED,
				 struct fallow_visitor *visitor HARNESS_UNUSED)
{
	static size_t visits;

	if (++visits == 2)
		raise(SIGKILL);
}

/* The last object is visited once to plan the image, and again once nearly all of that is written. */
static void save_until_killed(void)
{
	struct node *head = world_root(0);

	fallow_forbid_collection(world.thread);
	head->other = (fallow_value)world_new(
		WORLD_CLASS(.name = "last", .fixed_size = 8, .trace = kill_on_second_visit), 0,
		FALLOW_SPACE_OLD);
	TRY_SAVE(PATH, .uncompressed = true);
}

TEST_F(replaced, kill_leaves_the_old_file)
{
	const int unnamed = open(".", O_TMPFILE | O_WRONLY, 0600);

	save_old_file();
	EXPECT_EQ(-SIGKILL, spawn_fork(save_until_killed));
	EXPECT_EQ(variant->lacks_tmpfile || unnamed < 0 ? 2 : 1, files_count());
	expect_file(10);
}

TEST_F(replaced, path_that_cannot_be_a_snapshot_is_refused)
{
	ASSERT_EQ(0, mkfifo("pipe", 0600));
	EXPECT_EQ(-EOPNOTSUPP, TRY_SAVE("pipe"));
	EXPECT_EQ(-EISDIR, TRY_SAVE("."));
	EXPECT_EQ(-ENOENT, TRY_SAVE("absent/file"));
	EXPECT_STREQ("cannot save absent/file: No such file or directory", error.message);
	EXPECT_EQ(1, files_count());
}

TEST_HARNESS_MAIN
