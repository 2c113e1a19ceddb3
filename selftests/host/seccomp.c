// SPDX-License-Identifier: MIT
/* The host runs under seccomp filters, from its start or from later on. */
#include <errno.h>
#include <linux/filter.h>
#include <malloc.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/kernel/sys.h"
#include "base/port/port.h"
#include "selftests/harness/filter.h"
#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"
#include "uffd/mode.h"

#define QUICK_PURGE "FALLOW_RETURN_AFTER=1ms"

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

TEST_F_WITH(filtered, dockers_profile_leaves_the_thread, .env = { QUICK_PURGE },
	    .before_exec = filter_like_docker)
{
	work_in_mode(variant->asked == FALLOW_PAGER_OFF ? FALLOW_PAGER_OFF : FALLOW_PAGER_THREAD);
}

/* The unit allows userfaultfd, so asking for it by name gets it. */
TEST_F_WITH(filtered, redis_unit_kills_nothing, .env = { QUICK_PURGE },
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

TEST_F_WITH(filtered, later_filter_starts_no_thread, .env = { QUICK_PURGE })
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

TEST_F_WITH(filtered, later_filter_ends_a_running_pager_and_its_child_starts_none,
	    .env = { QUICK_PURGE })
{
	heap_release(heap_start_pager());
	kill_on_threads(SECCOMP_FILTER_FLAG_TSYNC);
	EXPECT_EQ(1, process_threads());
	work_without_a_pager();
	EXPECT_EQ(0, spawn_fork(work_without_a_pager));
}

static void *allocate_beside_main(void *barrier)
{
	pthread_barrier_wait(barrier);
	pthread_barrier_wait(barrier);
	heap_churn((uintptr_t)&barrier, 5000);
	pthread_barrier_wait(barrier);
	pthread_barrier_wait(barrier);
	return NULL;
}

static void use_every_path(void)
{
	struct chain *chain = heap_grow(4 * HEAP_PAGER_GROWTH, 0);
	char *block = malloc(40 * MIB);

	ASSERT_NE(NULL, block);
	ASSERT_TRUE(heap_extend(&chain, 24 * MIB));
	pattern_fill(block, 40 * MIB, 1);
	block = realloc(block, 200 * MIB);
	ASSERT_TRUE(block && pattern_holds(block, 40 * MIB, 1));
	free(block);
	heap_exercise();
	heap_release(chain);
	malloc_trim(0);
	heap_exercise();
}

#if PORT_IS_GLIBC
#define FORKING_CALLS SYS_clone, SYS_set_robust_list
#endif

/* More threads than a small process has arenas for make their first calls under the filter. */
SUBPROGRAM(confined)
{
	static const uint32_t forking[] = { FORKING_CALLS, SYS_wait4, SYS_futex };
	const size_t threads = strchr(argument, 't') ? 12 : 0;
	pthread_barrier_t barrier;
	pid_t child;

	pthread_barrier_init(&barrier, NULL, (unsigned int)threads + 1);
	for (size_t i = 0; i < threads; i++)
		process_start_thread(allocate_beside_main, &barrier);
	/* A thread makes calls of the C library's own as it starts. */
	pthread_barrier_wait(&barrier);
	if (strchr(argument, 'p'))
		heap_start_pager();
	filter_like_glibc_malloc(forking, ARRAY_SIZE(forking) - !threads);
	pthread_barrier_wait(&barrier);
	use_every_path();
	pthread_barrier_wait(&barrier);
	child = fork();
	if (!child) {
		heap_exercise();
		_exit(0);
	}
	_exit(spawn_wait(child));
}

TEST_F(filtered, later_filter_need_allow_only_what_glibcs_malloc_calls)
{
	static const char *const hosts[] = { "-", "p", "t", "pt" };

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++)
		EXPECT_EQ(0, spawn_run(&(struct spawn){ .subprogram = "confined",
							.argument = hosts[i],
							.env = { QUICK_PURGE } }));
}

static void *free_large_blocks(void *barrier)
{
	free(malloc(MIB));
	pthread_barrier_wait(barrier);
	for (;;)
		free(aligned_alloc(4 * KIB, MIB));
	return NULL;
}

static void confine_a_busy_thread(void)
{
	pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, 2);
	process_start_thread(free_large_blocks, &barrier);
	pthread_barrier_wait(&barrier);
	filter_like_glibc_malloc(NULL, 0);
	heap_exercise();
	_exit(0);
}

TEST(filter_for_all_threads_catches_none_in_the_middle_of_a_call)
{
	for (int round = 0; round < 20; round++)
		ASSERT_EQ(0, spawn_fork(confine_a_busy_thread));
}

SUBPROGRAM(confined_inline)
{
	heap_start_pager();
	ASSERT_EQ(0, prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	filter_enter_kernel = sys_call;
	filter_like_glibc_malloc(NULL, 0);
	use_every_path();
	_exit(0);
}

TEST_F(filtered, no_new_privileges_announces_a_filter_that_comes_unseen)
{
	EXPECT_EQ(0, spawn_run(&(struct spawn){ .subprogram = "confined_inline" }));
}

/* The strict mode also forbids reading the processor's clock. */
SUBPROGRAM(strict)
{
	struct chain *chain = heap_start_pager();

	ASSERT_EQ(0, prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
	heap_verify(chain);
	free(chain);
	syscall(SYS_exit, 7);
}

TEST_F(filtered, strict_mode_finds_no_thread_and_meets_no_call)
{
	if (prctl(PR_GET_SECCOMP))
		SKIP("this machine has a filter on every process");
	EXPECT_EQ(7, spawn_run(&(struct spawn){ .subprogram = "strict" }));
}

TEST_F(filtered, filter_that_is_refused_leaves_the_threads)
{
	const struct sock_fprog empty = { 0 };

	heap_start_pager();
	ASSERT_EQ(-1, syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &empty));
	EXPECT_EQ(EINVAL, errno);
	heap_start_pager();
}

TEST_F_WITH(filtered, memory_comes_back_as_it_is_freed_once_there_can_be_no_thread,
	    .env = { "FALLOW_RETURN_AFTER=1h" })
{
	struct chain *chain = heap_grow(8 * HEAP_PAGER_GROWTH, 0);
	size_t before;

	filter_like_docker();
	before = process_resident();
	heap_release(chain);
	EXPECT_LE(process_resident(), before - 6 * HEAP_PAGER_GROWTH);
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
	    .env = { QUICK_PURGE }, .before_exec = kill_on_userfaultfd)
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
