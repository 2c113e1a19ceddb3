// SPDX-License-Identifier: MIT
/* A child shares its parent's cold pages. One that is made inline sees their bytes or dies, and never sees zeros. */
#include <dlfcn.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/kernel/inject.h"
#include "base/kernel/sys.h"
#include "selftests/cold/support/chill.h"
#include "selftests/harness/spawn.h"

static char *block;

FIXTURE(forking){};
FIXTURE_STORES(forking);

FIXTURE_SETUP(forking)
{
	chill_start();
	block = chill_block(1);
}

static void verify_block(void)
{
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
}

FIXTURE_TEARDOWN(forking)
{
	verify_block();
}

static void expect_cold_block(void)
{
	EXPECT_EQ(0, process_resident_in(block, CHILL_SIZE));
	EXPECT_LE(CHILL_SIZE, heap_stats().cold_bytes);
	verify_block();
}

TEST_F(forking, child_has_the_bytes_and_nothing_is_restored)
{
	EXPECT_EQ(0, spawn_fork(expect_cold_block));
	EXPECT_EQ(0, process_resident_in(block, CHILL_SIZE));
}

static void fork_and_verify(int number HARNESS_UNUSED)
{
	EXPECT_EQ(0, spawn_fork(verify_block));
}

TEST_F(forking, blocked_signals_do_not_pass_for_a_handler)
{
	sigset_t all;

	ASSERT_EQ(0,
		  sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = fork_and_verify }, NULL));
	raise(SIGUSR1);
	chill(block);
	sigfillset(&all);
	ASSERT_EQ(0, sigprocmask(SIG_BLOCK, &all, NULL));
	EXPECT_EQ(0, spawn_fork(expect_cold_block));
}

static void getpid_once(void)
{
	EXPECT_LT(0, getpid());
}

static void fork_again(void)
{
	EXPECT_EQ(0, spawn_fork(expect_cold_block));
	expect_cold_block();
}

TEST_F(forking, grandchild_has_them_too)
{
	EXPECT_EQ(0, spawn_fork(fork_again));
}

/* It writes the answer to a pipe, once its parent has replaced every page and gone. */
static int answer[2];

static void leave_an_orphan(void)
{
	const pid_t parent = getpid();

	if (!fork()) {
		const bool holds =
			EVENTUALLY(getppid() != parent) && pattern_holds(block, CHILL_SIZE, 1);

		_exit(write(answer[1], &holds, 1) != 1);
	}
	pattern_fill(block, CHILL_SIZE, 2);
	chill_block(3);
}

TEST_F(forking, child_outlives_its_parent)
{
	bool holds = false;

	ASSERT_EQ(0, pipe(answer));
	EXPECT_EQ(0, spawn_fork(leave_an_orphan));
	close(answer[1]);
	ASSERT_EQ(1, read(answer[0], &holds, 1));
	EXPECT_TRUE(holds);
}

TEST_F_WITH(forking, child_gets_pages_that_are_being_probed, .env = { "FALLOW_COLD=2s" })
{
	char *const probed = chill_warm_block(2);
	pid_t child;

	ASSERT_TRUE(EVENTUALLY(process_resident_in(probed, CHILL_SIZE) == 0));
	child = fork();
	if (!child)
		_exit(!pattern_holds(probed, CHILL_SIZE, 2));
	EXPECT_EQ(0, spawn_wait(child));
	EXPECT_TRUE(pattern_holds(probed, CHILL_SIZE, 2));
}

TEST_F_TIMEOUT(forking, many_forks_leave_few_files_and_little_in_memory, 120)
{
	char *const other = chill_warm_block(2);

	for (size_t i = 0; i < 40; i++) {
		pattern_fill(other + i % 16 * (CHILL_SIZE / 16), CHILL_SIZE / 16, i);
		chill_trim();
		ASSERT_EQ(0, spawn_fork(getpid_once));
	}
	if (variant->has_file)
		EXPECT_GT(MIB, heap_stats().cold_stored_bytes);
}

static void *sleep_with_value(void *key)
{
	void *padding[64];

	/* So that the value's block lies among nothing else that a child reads. */
	for (size_t i = 0; i < ARRAY_SIZE(padding); i++)
		padding[i] = malloc(512);
	ASSERT_EQ(0, pthread_setspecific(*(pthread_key_t *)key, padding));
	*(_Atomic pthread_key_t *)key = 0;
	pause();
	return NULL;
}

static void verify_block_in_handler(void)
{
	if (!pattern_holds(block, CHILL_SIZE, 1))
		abort();
}

/* The C library resets these in the child before any handler runs. */
TEST_F(forking, streams_and_thread_values_may_be_cold)
{
	static _Atomic pthread_key_t shared_key;
	pthread_key_t key;

	for (size_t i = 0; i < 200; i++)
		ASSERT_NE(NULL, fmemopen(NULL, 100, "w+"));
	for (size_t i = 0; i < 40; i++)
		ASSERT_EQ(0, pthread_key_create(&key, NULL));
	shared_key = key;
	process_start_thread(sleep_with_value, &shared_key);
	ASSERT_TRUE(EVENTUALLY(!shared_key));
	ASSERT_EQ(0, pthread_atfork(NULL, NULL, verify_block_in_handler));
	chill_trim();
	EXPECT_EQ(0, spawn_fork(verify_block));
	EXPECT_EQ(0, process_resident_in(block, CHILL_SIZE));
}

TEST_F(forking, child_that_can_start_no_thread_puts_everything_back)
{
	for (unsigned int period = 1; period <= 3; period++) {
		fallow_inject(INJECT_THREAD, period, EAGAIN);
		EXPECT_EQ(0, spawn_fork(verify_block));
	}
	EXPECT_EQ(0, process_resident_in(block, CHILL_SIZE));
}

TEST_F(forking, parent_with_no_fd_to_spare_puts_everything_back)
{
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 64 }));
	EXPECT_EQ(0, spawn_fork(verify_block));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, 64 }));
}

static int check_block(void *unused HARNESS_UNUSED)
{
	return !pattern_holds(block, CHILL_SIZE, 1) || !malloc(CHILL_SIZE);
}

TEST_F(forking, kin_of_fork_make_correct_children)
{
	static char stack[64 * KIB];
	pid_t child = _Fork();

	if (!child)
		_exit(check_block(NULL));
	EXPECT_EQ(0, spawn_wait(child));
	child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	if (!child)
		_exit(check_block(NULL));
	EXPECT_EQ(0, spawn_wait(child));
	EXPECT_EQ(0, spawn_wait(clone(check_block, stack + sizeof(stack), SIGCHLD, NULL)));
	EXPECT_EQ(0, process_resident_in(block, CHILL_SIZE));
	EXPECT_EQ(0, spawn_wait(clone(check_block, stack + sizeof(stack), SIGCHLD | CLONE_FILES,
				      NULL)));
}

static void chill_again(void)
{
	struct chain *chain = heap_grow(HEAP_PAGER_GROWTH, 0);

	chill_start();
	pattern_fill(block, CHILL_SIZE, 2);
	chill(block);
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 2));
	heap_release(chain);
}

TEST_F(forking, child_gets_cold_pages_of_its_own)
{
	EXPECT_EQ(0, spawn_fork(chill_again));
}

TEST_F(forking, shared_pages_stay_until_the_child_has_gone)
{
	pid_t child;

	verify_block();
	child = fork();
	if (!child)
		_exit(pause());
	/* This much is the parent's own again, so that the rest is in a unit that is being kept. */
	pattern_fill(block, 256 * KIB, 1);
	chill_all_but(CHILL_SIZE - 256 * KIB, block, CHILL_SIZE);
	ASSERT_EQ(0, kill(child, SIGKILL));
	ASSERT_EQ(-SIGKILL, spawn_wait(child));
	chill(block);
}

TEST_F_WITH(forking, forks_race_with_eviction, .env = { CONSTANTLY }, .timeout = 120)
{
	heap_start_churning();
	for (useconds_t i = 0; i < 30; i++) {
		usleep(i * 1000);
		ASSERT_EQ(0, spawn_fork(verify_block));
	}
	heap_stop_churning();
}

static _Atomic bool is_over;

static void *discard_across_units(void *other)
{
	for (; !is_over; usleep(1000))
		ASSERT_EQ(0, madvise((char *)other + CHILL_SIZE / 2 - 16 * KIB, 32 * KIB,
				     MADV_DONTNEED));
	return NULL;
}

TEST_F(forking, discards_do_not_put_a_fork_off_for_ever)
{
	const pthread_t discarder = process_start_thread(discard_across_units, chill_block(2));

	usleep(10000);
	EXPECT_EQ(0, spawn_fork(verify_block));
	is_over = true;
	process_join_thread(discarder);
}

static void *fork_often(void *unused)
{
	for (int i = 0; i < 10; i++) {
		chill_trim();
		ASSERT_EQ(0, spawn_fork(verify_block));
	}
	return unused;
}

TEST_F_TIMEOUT(forking, threads_fork_at_once, 120)
{
	const pthread_t other = process_start_thread(fork_often, NULL);

	fork_often(NULL);
	process_join_thread(other);
}

TEST_F(forking, inline_child_dies_on_a_cold_page)
{
	const pid_t child = (pid_t)sys_call(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	if (!child)
		_exit(*(volatile char *)block);
	EXPECT_EQ(-SIGSEGV, spawn_wait(child));
}

TEST_F_WITH(forking, inline_child_is_told_why_when_it_allocates,
	    .message = "fallow: *forked behind the C library's back*")
{
	const pid_t child = (pid_t)sys_call(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	if (!child)
		_exit(!malloc(CHILL_SIZE));
	EXPECT_EQ(-SIGABRT, spawn_wait(child));
}

/* CPython warns if it finds other threads after a fork. */
TEST_F(forking, threads_leave_for_python_only_while_little_is_cold)
{
	char *more = chill_block(2);

	ASSERT_NE(NULL, dlopen(harness_helper_path("libpython.so"), RTLD_NOW));
	EXPECT_EQ(0, spawn_fork(expect_cold_block));
	EXPECT_LT(1, process_threads());
	EXPECT_EQ(0, process_resident_in(block, CHILL_SIZE));
	EXPECT_TRUE(pattern_holds(more, CHILL_SIZE, 2));
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE / 4, 1));
	ASSERT_TRUE(EVENTUALLY(heap_stats().cold_bytes < CHILL_SIZE));
	EXPECT_EQ(0, spawn_fork(verify_block));
	EXPECT_EQ(1, process_threads());
}

TEST_F(forking, spawning_restores_nothing)
{
	char *const arguments[] = { (char[]){ "true" }, NULL };
	pid_t child;

	ASSERT_EQ(0, posix_spawnp(&child, "true", NULL, NULL, arguments, environ));
	EXPECT_EQ(0, spawn_wait(child));
	EXPECT_EQ(0, process_resident_in(block, CHILL_SIZE));
}

TEST_F(forking, vfork_child_faults_in_only_what_it_touches)
{
	char first;
	pid_t child;

	pattern_fill(&first, 1, 1);
	/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
	child = vfork();
	if (!child)
		_exit(*(volatile char *)block != first);
	/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
	EXPECT_EQ(0, spawn_wait(child));
	EXPECT_GT(MIB, process_resident_in(block, CHILL_SIZE));
}

TEST_HARNESS_MAIN
