/* SPDX-License-Identifier: MIT */
/* What hosts do in signal handlers, and the C library's malloc lets them. */
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"

#define FORKS 100
#define REPORTED 7

FIXTURE(handler){};
FIXTURE_MODES(handler);

static volatile sig_atomic_t forks;

static void set_timer(suseconds_t microseconds)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = microseconds }, NULL);
}

static void fork_and_wait(int number)
{
	pid_t child = fork();

	(void)number;
	if (child == 0)
		_exit(0);
	if (waitpid(child, NULL, 0) == child && ++forks < FORKS)
		set_timer(100);
}

TEST_F(handler, lone_thread_forks_in_the_middle_of_an_allocation)
{
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = fork_and_wait }, NULL);
	set_timer(100);
	/* A block of this size is always a slow path, and the heap stays too small for a pager. */
	while (forks < FORKS)
		free(malloc(300 * KIB));
	fallow_malloc_check();
	EXPECT_EQ(0, process_helpers(NULL));
}

static void report_crash(int number)
{
	(void)number;
	_exit(malloc(20 * KIB) ? REPORTED : 1);
}

static void free_twice_under_a_crash_reporter(void)
{
	char *volatile block = malloc(100);

	sigaction(SIGABRT, &(struct sigaction){ .sa_handler = report_crash }, NULL);
	free(block);
	free(block); /* NOLINT(clang-analyzer-unix.Malloc): the misuse under test */
}

TEST_F(handler, crash_reporter_can_allocate_after_a_double_free)
{
	EXPECT_EQ(REPORTED, spawn_fork(free_twice_under_a_crash_reporter));
}

TEST_HARNESS_MAIN
