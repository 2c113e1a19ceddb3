/* SPDX-License-Identifier: MIT */
/* Chunks are loaded as they are touched, by whatever means this process has. */
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "selftests/harness/filter.h"
#include "selftests/snapshot/support/files.h"
#include "uffd/retry.h"

FIXTURE(restored){};
FIXTURE_MODES(restored);

FIXTURE_SETUP(restored)
{
	files_save_list();
	WORLD_OPEN();
}

/* A list lies in its own order. */
static const struct node *node_at(size_t offset)
{
	return (const struct node *)world_root(0) + offset / sizeof(struct node);
}

TEST_F(restored, only_what_is_touched_is_loaded_unless_the_pager_is_off)
{
	files_restore();
	if (variant->asked == FALLOW_PAGER_OFF) {
		EXPECT_MATCH("FALLOW_PAGER*", files_info().eager_reason);
		EXPECT_EQ(0, process_helpers(NULL));
	} else {
		files_require_laziness();
		EXPECT_EQ(0, files_info().loaded_bytes);
		EXPECT_EQ(NODES / 2 - 1, node_at(4 * MIB)->number);
		EXPECT_EQ(CHUNK, world_space(FALLOW_SPACE_SNAPSHOT).committed_bytes);
		EXPECT_EQ(CHUNK, process_resident_in(world_root(0), 8 * MIB));
	}
	EXPECT_EQ(NODES, list_check(0, 1));
	EXPECT_EQ(8 * MIB, files_info().loaded_bytes);
}

TEST(reading_in_order_is_served_ahead)
{
	uint64_t faults;

	files_save_list();
	WORLD_OPEN();
	files_restore();
	files_require_laziness();
	faults = heap_stats().pager_faults;
	for (size_t at = 0; at < 2 * MIB; at += CHUNK) {
		EXPECT_EQ(NODES - 1 - at / sizeof(struct node), node_at(at)->number);
		heap_settle_pager();
	}
	EXPECT_LT(heap_stats().pager_faults - faults, 2 * MIB / CHUNK / 2);
	EXPECT_GT(files_info().loaded_bytes, 2 * MIB);
	EXPECT_LE(files_info().loaded_bytes, 3 * MIB + CHUNK);
}

TEST_F(restored, pinned_object_is_safe_for_system_calls)
{
	const int file = memfd_create("copy", 0);
	struct bytes *bytes = world_keep(0, world_new(world.bytes, MIB, FALLOW_SPACE_OLD));

	pattern_fill(bytes->data, MIB, 3);
	ASSERT_EQ(0, TRY_SAVE(PATH));
	files_restore();
	bytes = world_root(0);
	ASSERT_EQ(0, fallow_pin(world.thread, bytes));
	EXPECT_EQ(MIB, write(file, bytes->data, MIB));
	world_collect_each();
	fallow_unpin(world.thread, bytes);
	EXPECT_TRUE(pattern_holds(mmap(NULL, MIB, PROT_READ, MAP_SHARED, file, 0), MIB, 3));
}

static void *restore_and_check(void *unused)
{
	WORLD_OPEN();
	files_restore();
	((struct node *)world_root(0))->other = world.roots[0];
	EXPECT_EQ(NODES, list_check(0, 1));
	world_close();
	return unused;
}

TEST_F(restored, several_heaps_open_one_file_and_each_has_its_own_objects)
{
	pthread_t others[3];

	files_restore();
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		others[i] = process_start_thread(restore_and_check, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		process_join_thread(others[i]);
	EXPECT_EQ(0, node_at(0)->other);
	EXPECT_EQ(NODES, list_check(0, 1));
}

static void *read_scattered(void *first)
{
	for (size_t i = 0, at = gettid(); i < 2000; i++) {
		at = (at * 1103515245 + 12345) % NODES;
		ASSERT_EQ(NODES - 1 - at, ((const struct node *)first)[at].number);
	}
	return NULL;
}

TEST_F(restored, threads_may_fault_at_once)
{
	pthread_t readers[4];

	files_restore();
	for (size_t i = 0; i < ARRAY_SIZE(readers); i++)
		readers[i] = process_start_thread(read_scattered, world_root(0));
	EXPECT_EQ(NODES, list_check(0, 1));
	for (size_t i = 0; i < ARRAY_SIZE(readers); i++)
		process_join_thread(readers[i]);
}

TEST_F(restored, file_may_be_replaced_and_descriptors_closed_meanwhile)
{
	files_restore();
	world_keep(1, world_root(0));
	world_keep(0, NULL);
	ASSERT_EQ(0, TRY_SAVE(PATH));
	ASSERT_EQ(0, close_range(3, ~0U, 0));
	EXPECT_EQ(NODES, list_check(1, 1));
}

TEST_F(restored, closing_leaves_no_thread_descriptor_or_mapping)
{
	size_t mappings = 0;

	heap_start_pager();
	for (size_t round = 0; round < 12; round++) {
		world_close();
		if (round == 4)
			mappings = process_mappings();
		WORLD_OPEN();
		files_restore();
		EXPECT_EQ(NODES / 2 - 1, node_at(4 * MIB)->number);
	}
	world_close();
	EXPECT_EQ(3, dup(0));
#ifndef __SANITIZE_THREAD__
	EXPECT_LE(process_mappings(), mappings + 2);
#endif
	EXPECT_GT(mappings, 0);
}

TEST_F(restored, any_call_may_fail_and_nothing_is_wrong)
{
	static const enum inject_call calls[] = { INJECT_THREAD,	INJECT_UFFD_OPEN,
						  INJECT_UFFD_REGISTER, INJECT_UFFD_MOVE,
						  INJECT_RING_OPEN,	INJECT_MADVISE };

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		fallow_inject(calls[i], 1, EPERM);
		files_restore();
		EXPECT_EQ(NODES, list_check(0, 1));
		fallow_inject(calls[i], 0, 0);
	}
	fallow_inject(INJECT_MMAP, 1, ENOMEM);
	EXPECT_NULL(TRY_OPEN(PATH));
	EXPECT_MATCH(PATH ": cannot reserve *: Cannot allocate memory", error.message);
	fallow_inject(INJECT_MMAP, 0, 0);
	fallow_inject(INJECT_MPROTECT, 1, ENOMEM);
	EXPECT_NULL(TRY_OPEN(PATH, .eager = true));
	EXPECT_MATCH(PATH ": cannot *: Cannot allocate memory", error.message);
}

static void kill_on_rings_and_userfaultfd(void)
{
	filter_userfaultfd(FILTER_KILL);
	filter_call(SYS_io_uring_setup, FILTER_KILL, 0);
}

TEST_WITH(filter_that_kills_is_not_provoked, .before_exec = kill_on_rings_and_userfaultfd)
{
	files_save_list();
	WORLD_OPEN();
	files_restore();
	EXPECT_MATCH("*seccomp*", files_info().eager_reason);
	EXPECT_EQ(NODES, list_check(0, 1));
}

static size_t rings_mapped(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	size_t count = 0;

	ASSERT_NE(NULL, maps);
	for (char line[512]; fgets(line, sizeof(line), maps);)
		count += strstr(line, "io_uring") != NULL;
	fclose(maps);
	return count;
}

TEST(pager_reads_through_a_ring_where_the_kernel_grants_one)
{
	if (syscall(SYS_io_uring_setup, 0, NULL) < 0 && errno != EFAULT && errno != EINVAL)
		SKIP("this process can have no io_uring");
	files_save_list();
	WORLD_OPEN();
	EXPECT_EQ(0, rings_mapped());
	files_restore();
	files_require_laziness();
	EXPECT_GT(rings_mapped(), 0);
}

/* Closing a ring interrupts a later call of the thread that used it. The wait only gives that time. */
static void expect_no_interruption(void)
{
	struct epoll_event event;

	EXPECT_EQ(0, epoll_wait(epoll_create1(0), &event, 1, 200));
}

TEST(hosts_next_call_is_not_interrupted)
{
	files_save_list();
	expect_no_interruption();
	WORLD_OPEN();
	/* This loads liburing, for its pager. */
	files_restore();
	EXPECT_EQ(0, fallow_snapshot_verify(PATH, NULL));
	expect_no_interruption();
	EXPECT_NE(NULL, TRY_OPEN(PATH, .eager = true));
	expect_no_interruption();
	EXPECT_EQ(0, fallow_heap_dump(world.thread, "dump", NULL));
	expect_no_interruption();
}

#ifndef __SANITIZE_THREAD__
TEST_WITH(locking_all_memory_gives_no_zeros, .user = USER_ROOT)
{
	files_save_list();
	WORLD_OPEN();
	files_restore();
	ASSERT_EQ(0, mlockall(MCL_CURRENT | MCL_FUTURE));
	EXPECT_EQ(NODES, list_check(0, 1));
	files_restore();
	EXPECT_EQ(NODES, list_check(0, 1));
}
#endif

static void *check_after_main(void *first)
{
	ASSERT_EQ(0, pthread_join(*(pthread_t *)((struct node *)first)->other, NULL));
	read_scattered(first);
	return NULL;
}

SUBPROGRAM(leave_main)
{
	static pthread_t main_thread;

	main_thread = pthread_self();
	WORLD_OPEN();
	files_restore();
	((struct node *)world_root(0))->other = (fallow_value)&main_thread;
	process_start_thread(check_after_main, world_root(0));
	pthread_exit(NULL);
}

#ifndef __SANITIZE_THREAD__
TEST_F(restored, process_ends_with_its_last_thread_and_that_sees_the_right_bytes)
{
	EXPECT_EQ(0, spawn_run(&(struct spawn){ .subprogram = "leave_main" }));
}
#endif

TEST(failures_that_pass_lose_nothing)
{
	files_save_list();
	WORLD_OPEN();
	files_restore();
	files_require_laziness();
	fallow_inject(INJECT_READ, 3, EIO);
	fallow_inject(INJECT_UFFD_COPY, 3, ENOMEM);
	fallow_inject(INJECT_UFFD_READ, 3, ENOMEM);
	fallow_inject(INJECT_UFFD_WAKE, 3, ENOMEM);
	EXPECT_EQ(NODES, list_check(0, 1));
	/* Its chunk's other pages are there, and each takes a call to pass. */
	ASSERT_EQ(0, madvise((void *)(world.roots[0] & -process_page_size()), process_page_size(),
			     MADV_DONTNEED));
	EXPECT_EQ(NODES, list_check(0, 1));
	EXPECT_LT(0, fallow_injected(INJECT_READ));
	EXPECT_LT(0, fallow_injected(INJECT_UFFD_COPY));
}

/* Supplying a page wakes its thread too. */
TEST(wake_ups_that_always_fail_stop_nothing)
{
	files_save_list();
	WORLD_OPEN();
	files_restore();
	files_require_laziness();
	fallow_inject(INJECT_UFFD_WAKE, 1, EPERM);
	EXPECT_EQ(NODES / 2 - 1, node_at(4 * MIB)->number);
	EXPECT_TRUE(EVENTUALLY(fallow_injected(INJECT_UFFD_WAKE) > RETRY_BRIEF));
	EXPECT_EQ(NODES, list_check(0, 1));
	world_close();
}

TEST(addresses_that_cannot_be_unmapped_go_later)
{
	unsigned long long before;

	files_save_list();
	before = process_thread_status(gettid(), "VmSize:", 10);
	for (unsigned int period = 2; period < 10; period++) {
		WORLD_OPEN();
		files_restore();
		fallow_inject(INJECT_MUNMAP, period < 9 ? period % 2 + 1 : 0, ENOMEM);
		world_close();
		fallow_inject(INJECT_MUNMAP, 0, 0);
	}
	EXPECT_GT(before + GIB / KIB, process_thread_status(gettid(), "VmSize:", 10));
}

TEST_HARNESS_MAIN
