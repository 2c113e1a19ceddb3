/* SPDX-License-Identifier: MIT */
/* What hosts do in signal handlers, and the C library's malloc lets them. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/port/port.h"
#include "selftests/harness/filter.h"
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

static volatile sig_atomic_t is_child;

static void fork_and_go_on(int number)
{
	const int saved_errno = errno;
	const pid_t child = fork();

	(void)number;
	is_child = !child;
	if (child) {
		ASSERT_EQ(0, spawn_wait(child));
		if (++forks < FORKS)
			set_timer(50 + forks * 7);
	}
	errno = saved_errno;
}

static void leave_if_child(void)
{
	if (!is_child)
		return;
	heap_churn(1, 200);
	fallow_malloc_check();
	_exit(0);
}

/* The purge wants the locks that the interrupted call holds, and each child finishes that call. */
TEST_F_WITH(handler, lone_thread_forks_beside_fallows_threads_and_the_child_goes_on,
	    .env = { "FALLOW_RETURN_AFTER=1ms" })
{
	struct chain *ballast = heap_start_pager();

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = fork_and_go_on }, NULL);
	set_timer(100);
	for (size_t round = 0; forks < FORKS; round++) {
		void *blocks[300];

		for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
			blocks[i] = malloc((size_t)100 << round % 13);
		for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
			free(blocks[i]);
		leave_if_child();
	}
	leave_if_child();
	heap_release(ballast);
	fallow_malloc_check();
}

static void fork_while_signals_fork(void)
{
	sigaction(SIGALRM,
		  &(struct sigaction){ .sa_handler = fork_and_wait, .sa_flags = SA_RESTART }, NULL);
	set_timer(100);
	while (forks < FORKS) {
		const pid_t child = fork();

		if (!child)
			_exit(0);
		ASSERT_EQ(0, spawn_wait(child));
	}
}

TEST_F(handler, lone_thread_forks_in_the_middle_of_a_fork)
{
	fork_while_signals_fork();
	heap_start_pager();
	forks = 0;
	fork_while_signals_fork();
	/* musl's own fork() makes that call. */
	if (PORT_IS_GLIBC)
		filter_call(SYS_rt_sigprocmask, FILTER_KILL, 0);
	forks = 0;
	fork_while_signals_fork();
}

TEST_F(handler, lone_thread_forks_in_the_middle_of_stdio)
{
	heap_start_pager();
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = fork_and_wait }, NULL);
	set_timer(100);
	while (forks < FORKS)
		ASSERT_EQ(0, fflush(NULL));
}

static void change_identity(int number)
{
	(void)number;
	setfsuid(geteuid());
}

/* That would allocate, in the middle of whatever the handler has interrupted. */
TEST_F(handler, change_of_privileges_starts_no_thread_from_there)
{
	const unsigned int flags[] = { 0, SA_NODEFER, SA_RESETHAND, SA_NODEFER | SA_RESETHAND };

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		heap_start_pager();
		sigaction(SIGALRM,
			  &(struct sigaction){ .sa_handler = change_identity,
					       .sa_flags = (int)flags[i] },
			  NULL);
		ASSERT_EQ(0, raise(SIGALRM));
		EXPECT_EQ(1, process_threads());
	}
	heap_start_pager();
}

static void block_a_signal_of_the_childs(void)
{
	sigset_t one, before;

	sigemptyset(&one);
	sigaddset(&one, SIGUSR1);
	ASSERT_EQ(0, sigprocmask(SIG_SETMASK, &one, &before));
	ASSERT_FALSE(sigismember(&before, SIGTERM));
}

static void expect_that_signal_blocked(void)
{
	sigset_t blocked;

	ASSERT_EQ(0, sigprocmask(SIG_BLOCK, NULL, &blocked));
	EXPECT_TRUE(sigismember(&blocked, SIGUSR1));
}

TEST_F(handler, mask_belongs_to_the_hosts_fork_handlers)
{
	ASSERT_EQ(0, pthread_atfork(NULL, NULL, block_a_signal_of_the_childs));
	heap_start_pager();
	EXPECT_EQ(0, spawn_fork(expect_that_signal_blocked));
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
