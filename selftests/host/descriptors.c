// SPDX-License-Identifier: MIT
/* The host's descriptors and signals are its own, whatever the pager does. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "selftests/harness/heap.h"

#define NUMBERS 64

FIXTURE(host){};
FIXTURE_MODES(host);

static void expect_closed_from(int first)
{
	for (int fd = first; fd < 1024; fd++)
		EXPECT_EQ(-1, fcntl(fd, F_GETFD));
}

TEST_F(host, pager_opens_nothing_in_the_hosts_table)
{
	heap_start_pager();
	heap_exercise();
	expect_closed_from(STDERR_FILENO + 1);
}

TEST_F(host, closing_every_descriptor_loses_nothing)
{
	struct chain *ballast = heap_start_pager();
	const size_t half = 12 * MIB;
	char *block = malloc(2 * half);

	pattern_fill(block, half, 1);
	closefrom(0);
	pattern_fill(block + half, half, 2);
	heap_exercise();
	EXPECT_TRUE(pattern_holds(block, half, 1));
	EXPECT_TRUE(pattern_holds(block + half, half, 2));
	heap_await_mode(modes_expected());
	heap_release(ballast);
}

TEST_F(host, pager_starts_with_every_descriptor_closed)
{
	closefrom(0);
	heap_start_pager();
	heap_exercise();
	expect_closed_from(0);
}

TEST_F(host, reused_numbers_are_neither_read_written_nor_closed)
{
	struct chain *ballast = heap_start_pager();
	int file;

	closefrom(0);
	file = memfd_create("host", 0);
	ASSERT_EQ(0, ftruncate(file, MIB));
	for (int fd = 0; fd < NUMBERS; fd++)
		ASSERT_EQ(fd, dup2(file, fd));
	heap_exercise();
	heap_release(ballast);
	fallow_trim();
	/* All share one offset, which any read or write would have moved. */
	for (int fd = 0; fd < NUMBERS; fd++)
		EXPECT_EQ(0, lseek(fd, 0, SEEK_CUR));
}

TEST_F(host, heap_grows_when_no_descriptor_can_be_opened)
{
	const struct rlimit none = { 0, 0 };

	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &none));
	heap_grow(HEAP_PAGER_GROWTH, 0);
	heap_exercise();
}

TEST_F(host, pager_holds_no_pipe_open)
{
	int ends[2];
	char byte;

	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(STDIN_FILENO, dup2(ends[1], STDIN_FILENO));
	ASSERT_EQ(STDOUT_FILENO, dup2(ends[1], STDOUT_FILENO));
	ASSERT_EQ(STDERR_FILENO, dup2(ends[1], STDERR_FILENO));
	heap_start_pager();
	close(ends[1]);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		close(fd);

	/* The pipe may hold the line that tells an ordinary user of the mode it got. */
	ASSERT_EQ(0, fcntl(ends[0], F_SETFL, O_NONBLOCK));
	EXPECT_TRUE(EVENTUALLY(read(ends[0], &byte, 1) == 0));
}

static bool can_be_blocked(int number)
{
	return number != SIGKILL && number != SIGSTOP && (number <= SIGSYS || number >= SIGRTMIN);
}

/* Blocked only after the pager has started, so that it cannot have inherited the mask. */
TEST_F(host, pager_takes_no_signal)
{
	const struct timespec no_wait = { 0, 0 };
	pid_t helpers[PROCESS_HELPERS_MAX];
	size_t count;
	sigset_t all;

	heap_start_pager();
	count = process_helpers(helpers);
	sigfillset(&all);
	ASSERT_EQ(0, pthread_sigmask(SIG_SETMASK, &all, NULL));
	for (int number = 1; number <= SIGRTMAX; number++) {
		if (!can_be_blocked(number))
			continue;
		for (size_t i = 0; i < count; i++)
			EXPECT_EQ(1,
				  process_thread_status(helpers[i], "SigBlk:", 16) >> (number - 1) &
					  1);
		ASSERT_EQ(0, kill(getpid(), number));
		EXPECT_EQ(number, sigtimedwait(&all, NULL, &no_wait));
	}
}

TEST_F(host, pager_changes_no_mask_sets_no_handler_and_is_no_child)
{
	unsigned long long caught = process_thread_status(getpid(), "SigCgt:", 16);
	/* The C library installs handlers for these two along with the first thread. */
	const unsigned long long internal = 3ULL << SIGSYS;

	heap_start_pager();
	heap_exercise();
	EXPECT_EQ(0, process_thread_status(getpid(), "SigBlk:", 16));
	EXPECT_EQ(caught | internal, process_thread_status(getpid(), "SigCgt:", 16) | internal);
	EXPECT_EQ(-1, waitpid(-1, NULL, WNOHANG | __WALL));
	EXPECT_EQ(ECHILD, errno);
}

static volatile sig_atomic_t ticks;

static void tick(int number HARNESS_UNUSED)
{
	ticks = 1;
}

TEST_F(host, storm_of_interrupting_signals_loses_nothing)
{
	const struct timeval often = { .tv_usec = 500 * (suseconds_t)harness_timeout_scale() };
	const struct itimerval timer = { often, often };
	const struct sigaction interrupting = { .sa_handler = tick };

	ASSERT_EQ(0, sigaction(SIGALRM, &interrupting, NULL));
	ASSERT_EQ(0, setitimer(ITIMER_REAL, &timer, NULL));
	heap_start_pager();
	heap_exercise();
	EXPECT_TRUE(EVENTUALLY(ticks));
}

TEST_HARNESS_MAIN
