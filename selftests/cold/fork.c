// SPDX-License-Identifier: MIT
/* A child sees its parent's bytes or dies, and never sees zeros. */
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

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

TEST_F(forking, child_has_the_bytes)
{
	EXPECT_EQ(0, spawn_fork(verify_block));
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
	const pid_t child = fork();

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

TEST_F(forking, raw_child_dies_on_a_cold_page)
{
	const pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	if (!child)
		_exit(*(volatile char *)block);
	EXPECT_EQ(-SIGSEGV, spawn_wait(child));
}

TEST_F_WITH(forking, raw_child_is_told_why_when_it_allocates,
	    .message = "fallow: *forked behind the C library's back*")
{
	const pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	if (!child)
		_exit(!malloc(CHILL_SIZE));
	EXPECT_EQ(-SIGABRT, spawn_wait(child));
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
