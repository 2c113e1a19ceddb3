// SPDX-License-Identifier: MIT
/* A host that only links Fallow has one call for changing its standing. */
#include <errno.h>
#include <sched.h>
#include <unistd.h>

#include "selftests/harness/filter.h"
#include "selftests/harness/spawn.h"
#include "selftests/heap/support/world.h"

FIXTURE(linked){};
FIXTURE_MODES(linked);

static long count_threads_after_allocating(void *unused HARNESS_UNUSED)
{
	heap_exercise();
	errno = EDOM;
	return (long)process_helpers(NULL) - 5;
}

TEST_F(linked, threads_are_away_during_the_call_and_back_after_it)
{
	heap_start_pager();
	EXPECT_EQ(-5, fallow_call_without_threads(FALLOW_CHANGE_PRIVILEGES,
						  count_threads_after_allocating, NULL));
	EXPECT_EQ(EDOM, errno);
	if (variant->asked != FALLOW_PAGER_OFF)
		EXPECT_TRUE(EVENTUALLY(process_helpers(NULL) > 0));
	heap_await_mode(modes_expected());
}

TEST_F(linked, markers_leave_too)
{
	WORLD_OPEN(.mark_threads = 2);
	for (size_t i = 0; i < 256; i++)
		fallow_handle(world.thread,
			      (fallow_value)world_new(world.bytes, 64 * KIB, FALLOW_SPACE_OLD));
	ASSERT_EQ(0, fallow_collect(world.thread, FALLOW_COLLECT_FULL));
	ASSERT_TRUE(EVENTUALLY(process_helpers(NULL) > 1));
	EXPECT_EQ(-5, fallow_call_without_threads(FALLOW_CHANGE_PRIVILEGES,
						  count_threads_after_allocating, NULL));
	EXPECT_EQ(0, fallow_collect(world.thread, FALLOW_COLLECT_FULL));
}

static long confine(void *unused HARNESS_UNUSED)
{
	filter_like_glibc_malloc(NULL, 0);
	return 0;
}

SUBPROGRAM(confined)
{
	heap_start_pager();
	fallow_call_without_threads(FALLOW_CHANGE_SECCOMP, confine, NULL);
	heap_release(heap_grow(4 * HEAP_PAGER_GROWTH, 0));
	heap_exercise();
	_exit(0);
}

TEST_F(linked, filter_need_allow_only_what_glibcs_malloc_calls)
{
	EXPECT_EQ(0, spawn_run(&(struct spawn){ .subprogram = "confined" }));
}

TEST_F(linked, filter_that_was_not_installed_leaves_the_threads)
{
	heap_start_pager();
	fallow_call_without_threads(FALLOW_CHANGE_SECCOMP, count_threads_after_allocating, NULL);
	heap_start_pager();
}

TEST_F(linked, kernel_is_asked_before_a_thread_is_started)
{
	filter_call(SYS_clone3, FILTER_KILL, 0);
	filter_call(SYS_clone, FILTER_KILL, 0);
	heap_exercise();
	heap_await_mode(FALLOW_PAGER_OFF);
}

TEST_HARNESS_MAIN
