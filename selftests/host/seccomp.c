// SPDX-License-Identifier: MIT
/* The host runs under seccomp filters, from its start or from later on. */
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "selftests/harness/filter.h"
#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"
#include "uffd/mode.h"

#define QUICK_UPKEEP "FALLOW_RETURN_AFTER=1ms"

FIXTURE(filtered){};
FIXTURE_MODES(filtered);

/* Growth, a block written in order, a sparse one, and then the return of it all. */
static void work_in_mode(enum fallow_pager_mode mode)
{
	struct chain *chain = heap_grow(HEAP_PAGER_GROWTH, 0);
	char *sparse;

	heap_await_mode(mode);
	ASSERT_TRUE(heap_extend(&chain, 24 * MIB));
	sparse = calloc(64, MIB);
	ASSERT_NE(NULL, sparse);
	for (size_t at = 0; at < 64 * MIB; at += 7 * MIB)
		EXPECT_EQ(0, sparse[at]++);
	heap_exercise();
	free(sparse);
	heap_release(chain);
	if (mode == FALLOW_PAGER_OFF)
		fallow_trim();
	EXPECT_FALLS_TO(heap_stats().idle_bytes, HEAP_PAGER_GROWTH);
	heap_await_mode(mode);
}

TEST_F_WITH(filtered, dockers_profile_leaves_the_thread, .env = { QUICK_UPKEEP },
	    .before_exec = filter_like_docker)
{
	work_in_mode(variant->asked == FALLOW_PAGER_OFF ? FALLOW_PAGER_OFF : FALLOW_PAGER_THREAD);
}

/* The unit allows userfaultfd, so asking for it by name gets it. */
TEST_F_WITH(filtered, redis_unit_kills_nothing, .env = { QUICK_UPKEEP },
	    .before_exec = filter_like_redis_unit)
{
	work_in_mode(modes_expected());
}

TEST_WITH(model_of_the_redis_unit_does_kill, .before_exec = filter_like_redis_unit,
	  .signal = SIGSYS)
{
	syscall(SYS_mbind, NULL, 0, 0, NULL, 0, 0);
}

static void kill_on_threads(unsigned int flags)
{
	const struct filter_rule rules[] = {
		{ SYS_clone, FILTER_KILL, 0, CLONE_THREAD, CLONE_THREAD },
		{ .call = SYS_clone3, .action = FILTER_KILL },
	};

	filter_install(rules, ARRAY_SIZE(rules), flags);
}

static void work_without_a_pager(void)
{
	work_in_mode(FALLOW_PAGER_OFF);
}

TEST_F_WITH(filtered, later_filter_starts_no_thread, .env = { QUICK_UPKEEP })
{
	kill_on_threads(0);
	filter_call(SYS_clone, FILTER_KILL, 0);
	filter_userfaultfd(FILTER_KILL);
	filter_like_redis_unit();
	work_without_a_pager();
}

TEST_F_WITH(filtered, later_filter_on_top_of_a_first_starts_no_thread,
	    .before_exec = filter_like_docker)
{
	kill_on_threads(0);
	work_without_a_pager();
}

TEST_F_WITH(filtered, later_filter_spares_a_running_pager_and_its_child_starts_none,
	    .env = { QUICK_UPKEEP })
{
	heap_release(heap_start_pager());
	kill_on_threads(SECCOMP_FILTER_FLAG_TSYNC);
	work_in_mode(modes_expected());
	EXPECT_EQ(0, spawn_fork(work_without_a_pager));
}

static void refuse_threads(void)
{
	filter_call(SYS_clone, FILTER_REFUSE(EPERM), 0);
	filter_call(SYS_clone3, FILTER_REFUSE(EPERM), 0);
}

TEST_F_WITH(filtered, first_filter_that_refuses_threads_leaves_mode_off,
	    .before_exec = refuse_threads)
{
	work_without_a_pager();
}

static void kill_on_userfaultfd(void)
{
	filter_userfaultfd(FILTER_KILL);
	filter_like_redis_unit();
}

FIXTURE(automatic){};

FIXTURE_VARIANT(automatic){};
FIXTURE_VARIANT_ADD_WITH(automatic, root, .user = USER_ROOT){};
FIXTURE_VARIANT_ADD_WITH(automatic, user, .user = USER_ORDINARY){};

TEST_F_WITH(automatic, first_filter_gives_the_thread_without_a_try_at_userfaultfd,
	    .env = { QUICK_UPKEEP }, .before_exec = kill_on_userfaultfd)
{
	const struct mode_outlook probe = fallow_pager_probe();

	EXPECT_TRUE(probe.seccomp);
	EXPECT_EQ(FALLOW_PAGER_THREAD, probe.mode);
	work_in_mode(FALLOW_PAGER_THREAD);
}

SUBPROGRAM(start_in_uffd_mode)
{
	heap_grow(HEAP_PAGER_GROWTH, 0);
	heap_await_mode(FALLOW_PAGER_UFFD);
}

TEST_F(automatic, asking_for_uffd_by_name_does_try_it)
{
	struct spawn host = {
		.subprogram = "start_in_uffd_mode",
		.env = { "FALLOW_PAGER=uffd" },
		.before_exec = kill_on_userfaultfd,
	};

	EXPECT_EQ(-SIGSYS, spawn_run(&host));
}

TEST_HARNESS_MAIN
