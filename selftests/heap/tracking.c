/* SPDX-License-Identifier: MIT */
/* A barrier-free heap that cannot track writes is never wrong, and tracks again once it can. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "selftests/harness/filter.h"
#include "selftests/harness/spawn.h"
#include "selftests/heap/support/holders.h"

#define DESCRIPTORS 32

static bool tracked;

FIXTURE(lost){};
FIXTURE_VARIANT(lost){};
FIXTURE_VARIANT_ADD_WITH(lost, root, .user = USER_ROOT){};
FIXTURE_VARIANT_ADD_WITH(lost, user, .user = USER_ORDINARY){};

/* Each test begins with stores that no collection has seen. */
FIXTURE_SETUP(lost)
{
	tracked = holders_should_be_tracked();
	holders_open();
	holders_write();
}

static void expect_tracking(void)
{
	holders_exercise(tracked);
	EXPECT_EQ(tracked, holders_are_tracked());
}

static void expect_one_old_collection(void)
{
	holders_write();
	EXPECT_FALSE(holders_collect());
	expect_tracking();
}

static void skip_unless_tracked(void)
{
	if (!tracked)
		SKIP("the kernel does not track writes");
}

static void close_descriptors(void)
{
	for (int descriptor = STDERR_FILENO + 1; descriptor < DESCRIPTORS; descriptor++)
		close(descriptor);
}

static size_t count_descriptors(void)
{
	size_t count = 0;

	for (int descriptor = STDERR_FILENO + 1; descriptor < DESCRIPTORS; descriptor++)
		count += fcntl(descriptor, F_GETFD) >= 0;
	return count;
}

/* A late fill by the pager would count as writes, and bring a rest of its own. */
TEST_F_WITH(lost, tracking_rests_while_most_pages_are_written, .env = { "FALLOW_PAGER=off" })
{
	struct bytes *pages[400];

	skip_unless_tracked();
	for (size_t i = 0; i < ARRAY_SIZE(pages); i++) {
		pages[i] = world_new(world.bytes, 64 * KIB - 64, FALLOW_SPACE_NON_MOVABLE);
		ASSERT_EQ(0, fallow_pin(world.thread, pages[i]));
	}
	do
		holders_write();
	while (!holders_collect());
	for (unsigned int expected = 8; expected <= 24; expected += 16) {
		for (size_t i = 0; i < ARRAY_SIZE(pages); i++)
			pattern_fill(pages[i]->data, pages[i]->array.length, i);
		for (unsigned int rest = 0; rest < expected; rest++) {
			holders_write();
			EXPECT_FALSE(holders_collect());
		}
	}
	expect_tracking();
}

/* The child's descriptors act on the parent, whose writes it must not make the kernel forget. */
TEST_F(lost, child_and_parent_are_both_right_after_fork)
{
	EXPECT_EQ(0, spawn_fork(expect_one_old_collection));
	expect_tracking();
}

TEST_F(lost, child_that_destroys_the_heap_leaves_its_parent_tracking)
{
	EXPECT_EQ(0, spawn_fork(world_close));
	expect_tracking();
}

TEST_F(lost, child_of_a_raw_clone_is_right)
{
	const pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	ASSERT_LE(0, child);
	if (!child) {
		expect_one_old_collection();
		_exit(0);
	}
	EXPECT_EQ(0, spawn_wait(child));
	expect_tracking();
}

TEST_F(lost, closed_descriptors_cost_one_old_collection)
{
	close_descriptors();
	expect_one_old_collection();
}

TEST_F(lost, descriptors_may_be_closed_while_a_child_holds_them)
{
	const pid_t child = fork();

	ASSERT_LE(0, child);
	if (!child)
		_exit(pause());
	close_descriptors();
	EXPECT_FALSE(holders_collect());
	holders_exercise(tracked);
	ASSERT_EQ(0, kill(child, SIGKILL));
	EXPECT_EQ(-SIGKILL, spawn_wait(child));
	expect_tracking();
}

static void expect_reuse_to_be_harmless(const char *path)
{
	struct stat wanted, found;

	close_descriptors();
	for (int descriptor = STDERR_FILENO + 1; descriptor < DESCRIPTORS; descriptor++)
		ASSERT_EQ(descriptor, open(path, O_RDONLY | O_CLOEXEC));
	ASSERT_EQ(0, stat(path, &wanted));
	expect_one_old_collection();
	world_close();
	for (int descriptor = STDERR_FILENO + 1; descriptor < DESCRIPTORS; descriptor++) {
		ASSERT_EQ(0, fstat(descriptor, &found));
		EXPECT_EQ(wanted.st_ino, found.st_ino);
		EXPECT_EQ(0, lseek(descriptor, 0, SEEK_CUR));
	}
}

TEST_F(lost, reused_descriptors_are_left_to_the_host)
{
	expect_reuse_to_be_harmless("/dev/null");
}

TEST_F(lost, hosts_own_pagemap_is_not_taken_for_the_heaps)
{
	expect_reuse_to_be_harmless("/proc/thread-self/pagemap");
}

TEST_F(lost, full_descriptor_table_means_old_collections)
{
	struct rlimit usual, low;

	ASSERT_EQ(0, getrlimit(RLIMIT_NOFILE, &usual));
	low = (struct rlimit){ STDERR_FILENO + 2, usual.rlim_max };
	close_descriptors();
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &low));
	holders_exercise(false);
	EXPECT_EQ(0, count_descriptors());
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &usual));
	expect_one_old_collection();
}

TEST_F(lost, failure_to_open_means_old_collections)
{
	skip_unless_tracked();
	fallow_inject(INJECT_UFFD_OPEN, 1, ENOMEM);
	close_descriptors();
	holders_exercise(false);
	EXPECT_LT(0, fallow_injected(INJECT_UFFD_OPEN));
	fallow_inject(INJECT_UFFD_OPEN, 0, 0);
	expect_one_old_collection();
}

TEST_F(lost, region_that_cannot_be_registered_is_scanned_whole)
{
	skip_unless_tracked();
	for (unsigned int period = 3; period; period--) {
		fallow_inject(INJECT_UFFD_REGISTER, period, ENOMEM);
		close_descriptors();
		EXPECT_FALSE(holders_collect());
		holders_exercise(true);
	}
	EXPECT_FALSE(holders_are_tracked());
	fallow_inject(INJECT_UFFD_REGISTER, 0, 0);
	expect_tracking();
}

TEST_F(lost, failure_to_scan_means_an_old_collection)
{
	skip_unless_tracked();
	fallow_inject(INJECT_PAGEMAP_SCAN, 1, ENOMEM);
	holders_exercise(false);
	for (unsigned int period = 2; period < 12; period++) {
		fallow_inject(INJECT_PAGEMAP_SCAN, period, ENOMEM);
		for (size_t round = 0; round < 2; round++) {
			holders_write();
			holders_collect();
		}
	}
	fallow_inject(INJECT_PAGEMAP_SCAN, 0, 0);
	expect_tracking();
}

TEST_F(lost, filter_that_arrives_later_ends_tracking)
{
	filter_userfaultfd(FILTER_KILL);
	filter_call(SYS_ioctl, FILTER_KILL, 0);
	holders_exercise(false);
	world_close();
}

TEST_F_WITH(lost, on_goes_on_tracking_under_a_later_filter, .env = { "FALLOW_TRACKING=on" })
{
	tracked = holders_kernel_tracks();
	filter_userfaultfd(FILTER_KILL);
	expect_tracking();
}

TEST(destroyed_heap_leaves_no_descriptor)
{
	const size_t before = count_descriptors();

	holders_open();
	EXPECT_EQ(before + (holders_should_be_tracked() ? 2 : 0), count_descriptors());
	world_close();
	EXPECT_EQ(before, count_descriptors());
}

static void *open_and_detach(void *handed)
{
	holders_open();
	holders_write();
	ASSERT_EQ(0, fallow_remove_roots(world.thread, world.roots));
	fallow_detach(world.thread);
	*(struct world *)handed = world;
	return NULL;
}

TEST(tracking_outlives_the_thread_that_began_it)
{
	tracked = holders_should_be_tracked();
	process_join_thread(process_start_thread(open_and_detach, &world));
	world.thread = fallow_attach(world.heap, NULL);
	ASSERT_NE(NULL, world.thread);
	ASSERT_EQ(0, fallow_add_roots(world.thread, world.roots, WORLD_ROOTS));
	expect_tracking();
}

static void kill_on_userfaultfd(void)
{
	filter_userfaultfd(FILTER_KILL);
}

static void refuse_userfaultfd(void)
{
	filter_userfaultfd(FILTER_REFUSE(EPERM));
}

static void kill_on_something_else(void)
{
	filter_call(SYS_acct, FILTER_KILL, 0);
}

FIXTURE(never){};
FIXTURE_VARIANT(never){};
FIXTURE_VARIANT_ADD_WITH(never, off, .env = { "FALLOW_TRACKING=off" }){};
FIXTURE_VARIANT_ADD_WITH(never, under_a_filter, .before_exec = kill_on_userfaultfd){};
FIXTURE_VARIANT_ADD_WITH(never, on_but_refused, .env = { "FALLOW_TRACKING=on" },
			 .before_exec = refuse_userfaultfd){};

TEST_F(never, every_collection_is_an_old_one)
{
	const size_t before = count_descriptors();

	holders_open();
	holders_exercise(false);
	holders_write();
	world_litter(16 * MIB / SCALE);
	EXPECT_FALSE(holders_collect());
	EXPECT_EQ(0, world_stats().young_collections);
	EXPECT_EQ(before, count_descriptors());
}

TEST_WITH(on_tracks_under_a_filter, .env = { "FALLOW_TRACKING=on" },
	  .before_exec = kill_on_something_else)
{
	tracked = holders_kernel_tracks();
	holders_open();
	expect_tracking();
}

TEST_HARNESS_MAIN
