// SPDX-License-Identifier: MIT
/* The host ends, or changes its identity, as if Fallow had no thread. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/kernel/sys.h"
#include "selftests/harness/filter.h"
#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"

FIXTURE(lifetime){};
FIXTURE_MODES(lifetime);

static void say_goodbye(void)
{
	heap_churn(1, 100);
	printf("atexit");
}

/* Standard output is a file, so nothing is written until exit() flushes it. */
static void leave_through_pthread_exit(void)
{
	ASSERT_EQ(0, atexit(say_goodbye));
	printf("main ");
	pthread_exit(NULL);
}

static void expect_output(const char *subprogram, const char *expected)
{
	struct spawn host = { .subprogram = subprogram };

	EXPECT_EQ(0, spawn_run(&host));
	EXPECT_STREQ(expected, host.out);
}

SUBPROGRAM(main_is_last)
{
	heap_start_pager();
	leave_through_pthread_exit();
}

TEST_F(lifetime, process_ends_when_main_calls_pthread_exit)
{
	expect_output("main_is_last", "main atexit");
}

SUBPROGRAM(main_leaves_as_the_pager_starts)
{
	heap_grow(10 * MIB, 64 * KIB);
	leave_through_pthread_exit();
}

TEST_F(lifetime, process_ends_when_main_leaves_while_the_pager_starts)
{
	for (int i = 0; i < 5; i++)
		expect_output("main_leaves_as_the_pager_starts", "main atexit");
}

static pthread_t main_thread;

static void *work_after_main(void *unused)
{
	process_join_thread(main_thread);
	heap_exercise();
	printf("worker ");
	return unused;
}

SUBPROGRAM(worker_is_last)
{
	if (argument)
		heap_start_pager();
	main_thread = pthread_self();
	process_start_thread(work_after_main, NULL);
	leave_through_pthread_exit();
}

TEST_F(lifetime, process_ends_with_a_worker_that_outlives_main_and_pager)
{
	struct spawn host = { .subprogram = "worker_is_last", .argument = "with a pager" };

	EXPECT_EQ(0, spawn_run(&host));
	EXPECT_STREQ("main worker atexit", host.out);
}

TEST_F(lifetime, process_ends_with_a_worker_that_grows_the_heap_after_main)
{
	expect_output("worker_is_last", "main worker atexit");
}

static void *wait_for_main(void *unused)
{
	process_join_thread(main_thread);
	return unused;
}

SUBPROGRAM(idle_worker_is_last)
{
	heap_start_pager();
	main_thread = pthread_self();
	process_start_thread(wait_for_main, NULL);
	leave_through_pthread_exit();
}

TEST_F(lifetime, process_ends_with_a_worker_that_never_allocated)
{
	expect_output("idle_worker_is_last", "main atexit");
}

static void start_a_pager_and_leave(void)
{
	heap_start_pager();
	leave_through_pthread_exit();
}

static void *fork_from_here(void *unused)
{
	EXPECT_EQ(0, spawn_fork(start_a_pager_and_leave));
	return unused;
}

SUBPROGRAM(worker_forks)
{
	process_join_thread(process_start_thread(fork_from_here, NULL));
}

TEST_F(lifetime, child_forked_by_a_worker_ends_when_that_thread_does)
{
	expect_output("worker_forks", "main atexit");
}

SUBPROGRAM(exit_amid_churn)
{
	heap_start_pager();
	heap_start_churning();
	ASSERT_EQ(0, atexit(say_goodbye));
}

TEST_F(lifetime, exit_while_other_threads_allocate_is_clean)
{
	expect_output("exit_amid_churn", "atexit");
}

SUBPROGRAM(main_exits_alone)
{
	heap_start_pager();
	sys_call(SYS_exit, 42);
}

TEST_F_WITH(lifetime, process_ends_with_the_status_of_a_thread_that_exits_unseen,
	    .env = { "FALLOW_RETURN_AFTER=1h" })
{
	EXPECT_EQ(42, spawn_run(&(struct spawn){ .subprogram = "main_exits_alone" }));
}

SUBPROGRAM(main_is_killed_alone)
{
	heap_start_pager();
	filter_enter_kernel = argument ? sys_call : syscall;
	filter_call(SYS_getppid, SECCOMP_RET_KILL_THREAD, 0);
	getppid();
}

TEST_F_WITH(lifetime, process_ends_when_a_filter_kills_its_only_thread,
	    .env = { "FALLOW_RETURN_AFTER=1h" })
{
	EXPECT_EQ(-SIGSYS, spawn_run(&(struct spawn){ .subprogram = "main_is_killed_alone" }));
	EXPECT_EQ(-SIGSYS, spawn_run(&(struct spawn){ .subprogram = "main_is_killed_alone",
						      .argument = "unseen" }));
}

static void *release(void *chain)
{
	heap_release(chain);
	return NULL;
}

/* The thread that frees has no cache, and is gone before the memory is due. */
TEST_F_WITH(lifetime, threads_leave_when_idle_and_return_for_a_free,
	    .env = { "FALLOW_RETURN_AFTER=10ms", "FALLOW_COLD=off" })
{
	struct chain *block = heap_grow(24 * MIB, 24 * MIB);
	size_t before;

	heap_start_pager();
	if (variant->asked != FALLOW_PAGER_FAULTS)
		ASSERT_TRUE(EVENTUALLY(process_threads() == 1));
	EXPECT_EQ(modes_expected(), heap_stats().pager_mode);
	before = process_resident();
	process_join_thread(process_start_thread(release, block));
	if (variant->asked != FALLOW_PAGER_OFF)
		EXPECT_FALLS_TO(process_resident(), before - 20 * MIB);
}

static void try_user_namespace(void)
{
	_exit(unshare(CLONE_NEWUSER) != 0);
}

/* A fork has one thread whatever its parent has, so it shows what the kernel allows. */
static void enter_user_namespace(void)
{
	if (spawn_fork(try_user_namespace) != 0)
		SKIP("this user may not create a user namespace");
	ASSERT_EQ(0, unshare(CLONE_NEWUSER));
}

TEST_F(lifetime, small_process_can_enter_a_user_namespace)
{
	struct chain *chain = heap_grow(2 * MIB, 0);

	enter_user_namespace();
	heap_grow(HEAP_PAGER_GROWTH, 0);
	if (variant->asked != FALLOW_PAGER_OFF)
		EXPECT_TRUE(EVENTUALLY(heap_stats().pager_mode != FALLOW_PAGER_OFF));
	heap_exercise();
	heap_release(chain);
}

TEST_F(lifetime, heap_grows_in_an_empty_root_directory)
{
	if (geteuid() != 0)
		enter_user_namespace();
	ASSERT_EQ(0, chroot("."));
	heap_grow(HEAP_PAGER_GROWTH, 0);
	heap_exercise();
}

/* For an ordinary user nothing changes, but the C library still signals every thread. */
static uid_t drop_privileges(void)
{
	uid_t user = geteuid() == 0 ? HARNESS_NOBODY : geteuid();

	ASSERT_EQ(0, setuid(user));
	return user;
}

TEST_F(lifetime, setuid_reaches_the_pager_and_leaves_it_working)
{
	struct chain *ballast = heap_start_pager();
	pid_t helpers[PROCESS_HELPERS_MAX];
	uid_t user = drop_privileges();
	size_t count = process_helpers(helpers);

	for (size_t i = 0; i < count; i++) {
		EXPECT_EQ(user, process_thread_status(helpers[i], "Uid:", 10));
		EXPECT_EQ(0, process_thread_status(helpers[i], "CapEff:", 16));
	}
	heap_exercise();
	heap_await_mode(modes_expected());
	heap_release(ballast);
}

TEST_F(lifetime, pager_started_after_setuid_gets_the_new_users_mode)
{
	drop_privileges();
	heap_grow(HEAP_PAGER_GROWTH, 0);
	heap_await_mode(modes_granted(variant->asked));
	heap_exercise();
}

TEST_HARNESS_MAIN
