/* SPDX-License-Identifier: MIT */
/* A child sees the right bytes or dies, and never zeros. */
#include <sys/mman.h>

#include "selftests/harness/filter.h"
#include "selftests/snapshot/support/files.h"

FIXTURE(forked){};
FIXTURE_MODES(forked);

FIXTURE_SETUP(forked)
{
#ifdef __SANITIZE_THREAD__
	SKIP("ThreadSanitizer lets no child of a threaded process start a thread");
#endif
	files_save_list();
	WORLD_OPEN();
	files_restore();
	((struct node *)world_root(0))->other = world.roots[0];
}

static void check_everything(void)
{
	EXPECT_EQ(world.roots[0], ((struct node *)world_root(0))->other);
	EXPECT_EQ(NODES, list_check(0, 1));
	world_collect_each();
	world_close();
}

static void check_in_a_grandchild_too(void)
{
	EXPECT_TRUE(files_info().eager_reason || files_info().loaded_bytes == CHUNK);
	EXPECT_EQ(0, spawn_fork(check_everything));
	check_everything();
}

TEST_F(forked, child_goes_on_loading_lazily_and_so_does_the_parent)
{
	ASSERT_EQ(0, unlink(PATH));
	EXPECT_EQ(0, spawn_fork(check_in_a_grandchild_too));
	EXPECT_EQ(variant->asked == FALLOW_PAGER_OFF ? 8 * MIB : CHUNK, files_info().loaded_bytes);
	check_everything();
}

static void *read_in_order(void *first)
{
	for (size_t i = 0; i < NODES; i++)
		ASSERT_EQ(NODES - 1 - i, ((const struct node *)first)[i].number);
	return NULL;
}

TEST_F(forked, child_of_a_process_that_is_loading_sees_everything)
{
	const pthread_t reader = process_start_thread(read_in_order, world_root(0));
	pid_t children[4];

	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		children[i] = fork();
		if (!children[i])
			_exit(list_check(0, 1) != NODES);
	}
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		EXPECT_EQ(0, spawn_wait(children[i]));
	process_join_thread(reader);
}

TEST_F(forked, child_sees_everything_after_the_host_has_closed_the_file)
{
	ASSERT_EQ(0, close_range(3, ~0U, 0));
	EXPECT_EQ(0, spawn_fork(check_everything));
	check_everything();
}

TEST_F(forked, child_sees_everything_under_a_filter_that_came_late)
{
	filter_userfaultfd(FILTER_KILL);
	EXPECT_EQ(0, spawn_fork(check_everything));
	check_everything();
}

TEST_F(forked, child_sees_everything_when_advice_fails)
{
	fallow_inject(INJECT_MADVISE, 1, EAGAIN);
	EXPECT_EQ(0, spawn_fork(check_everything));
	check_everything();
}

static void die_of_reading(void)
{
	ASSERT_NE(SIG_ERR, signal(SIGSEGV, SIG_DFL));
	_exit(((const struct node *)world_root(0))[NODES / 2].number != NODES / 2 - 1);
}

TEST_F(forked, child_that_can_have_no_thread_loads_the_rest_itself)
{
	fallow_inject(INJECT_THREAD, 1, EAGAIN);
	EXPECT_EQ(0, spawn_fork(check_everything));
}

TEST_F(forked, raw_child_dies_even_after_mapping_more)
{
	const pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	if (!child) {
		for (size_t i = 0; i < 1000; i++)
			ASSERT_NE(MAP_FAILED,
				  mmap(NULL, MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
		die_of_reading();
	}
	EXPECT_EQ(files_info().eager_reason ? 0 : -SIGSEGV, spawn_wait(child));
	check_everything();
}

TEST_HARNESS_MAIN
