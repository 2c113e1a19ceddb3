/* SPDX-License-Identifier: MIT */
/* A child has the right bytes, whatever its parent's other threads are doing as it is forked. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/kernel/clock.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "selftests/cold/support/chill.h"
#include "selftests/harness/spawn.h"

#define FORKS 40
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)

static char *block;
static _Atomic bool is_over;

FIXTURE(racing){};
FIXTURE_VARIANT(racing){};
FIXTURE_VARIANT_ADD_WITH(racing, memory, CHILL_OPTIONS(ON_DEMAND)){};

FIXTURE_SETUP(racing)
{
	block = address_up((char *)mmap(NULL, 4 * CHILL_SIZE, READ_WRITE, PRIVATE, -1, 0) + 1,
			   CHILL_SIZE);
	pattern_fill(block, CHILL_SIZE, 1);
	chill(block);
}

static void fork_beside(void *(*other)(void *), void (*body)(void))
{
	const pthread_t thread = process_start_thread(other, NULL);

	for (size_t i = 0; i < FORKS; i++)
		EXPECT_EQ(0, spawn_fork(body));
	is_over = true;
	process_join_thread(thread);
}

static void do_nothing(void)
{
}

static pid_t parent;

static void read_in_child(int number HARNESS_UNUSED)
{
	if (getpid() != parent && !*(volatile uint64_t *)(void *)block)
		_exit(1);
}

static void *signal_the_group(void *unused)
{
	while (!is_over && !kill(-parent, SIGURG))
		usleep(100);
	return unused;
}

TEST_F(racing, handler_in_the_child_finds_its_pages)
{
	parent = getpid();
	ASSERT_EQ(0, setpgid(0, 0));
	ASSERT_NE(SIG_ERR, signal(SIGURG, read_in_child));
	fork_beside(signal_the_group, do_nothing);
}

static _Atomic size_t replaced;

static void *replace_pages(void *unused)
{
	for (const size_t page = process_page_size(); !is_over && replaced < CHILL_SIZE;
	     usleep(1)) {
		ASSERT_NE(MAP_FAILED,
			  mmap(block + replaced, page, READ_WRITE, PRIVATE | MAP_FIXED, -1, 0));
		replaced += page;
	}
	return unused;
}

static void expect_replaced_pages_blank(void)
{
	EXPECT_TRUE(pattern_is_zero(block, replaced));
}

TEST_F(racing, new_mapping_has_none_of_the_old_bytes)
{
	fork_beside(replace_pages, expect_replaced_pages_blank);
}

/* The service wakes this thread by reading of the discard, and then has to wait for the CPU. */
static void *discard_pages(void *unused)
{
	const int cpu = sched_getcpu();
	pid_t helpers[PROCESS_HELPERS_MAX];

	process_run_only_on(0, cpu);
	for (size_t i = process_helpers(helpers); i--;) {
		process_run_only_on(helpers[i], cpu);
		ASSERT_EQ(0,
			  sched_setscheduler(helpers[i], SCHED_IDLE, &(struct sched_param){ 0 }));
	}
	for (const size_t page = process_page_size(); !is_over && replaced < CHILL_SIZE;) {
		ASSERT_EQ(0, madvise(block + replaced, page, MADV_DONTNEED));
		replaced += page;
		for (const uint64_t end = clock_now() + MILLISECOND; clock_now() < end;)
			continue;
	}
	return unused;
}

TEST_F(racing, discarded_page_has_none_of_the_old_bytes)
{
	fork_beside(discard_pages, expect_replaced_pages_blank);
}

static void verify_block(void)
{
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
}

static void *discard_page(void *page)
{
	EXPECT_EQ(0, madvise(page, process_page_size(), MADV_DONTNEED));
	return NULL;
}

/* The host's own userfaultfd must read of the discard, which holds its thread up. */
TEST_F(racing, fork_restores_and_goes_on_beside_a_discard_that_waits_for_the_forking_thread)
{
	char *const page = block + 2 * CHILL_SIZE, *const allocated = chill_block(2);
	const int uffd = process_open_userfaultfd(O_NONBLOCK, UFFD_FEATURE_EVENT_REMOVE);
	struct uffd_msg message;
	pthread_t thread;

	ASSERT_EQ(0, process_register_missing(uffd, page, process_page_size()));
	thread = process_start_thread(discard_page, page);
	ASSERT_EQ(1, poll(&(struct pollfd){ .fd = uffd, .events = POLLIN }, 1, -1));
	EXPECT_EQ(0, spawn_fork(verify_block));
	EXPECT_EQ(CHILL_SIZE, process_resident_in(block, CHILL_SIZE));
	EXPECT_TRUE(pattern_holds(allocated, CHILL_SIZE, 2));
	ASSERT_EQ(sizeof(message), read(uffd, &message, sizeof(message)));
	process_join_thread(thread);
	chill(block);
	verify_block();
}

static void *unmap_from(void *page)
{
	EXPECT_EQ(0, munmap(page, process_page_size() + geometry_unit()));
	return NULL;
}

static void verify_rest(void)
{
	EXPECT_EQ(0, memcmp(block + geometry_unit(), block + 2 * CHILL_SIZE,
			    CHILL_SIZE - geometry_unit()));
}

/* The kernel tells the lower mapping's userfaultfd first, and lets no page come back until it has told both. */
TEST_F(racing, fork_goes_on_beside_an_unmapping_that_keeps_pages_from_coming_back)
{
	const int uffd = process_open_userfaultfd(O_NONBLOCK, UFFD_FEATURE_EVENT_UNMAP);
	char *const page = block - process_page_size();
	struct uffd_msg message;
	pthread_t thread;

	memcpy(block + 2 * CHILL_SIZE, block + geometry_unit(), CHILL_SIZE - geometry_unit());
	ASSERT_EQ(0, process_register_missing(uffd, page, process_page_size()));
	chill(block);
	thread = process_start_thread(unmap_from, page);
	ASSERT_EQ(1, poll(&(struct pollfd){ .fd = uffd, .events = POLLIN }, 1, -1));
	EXPECT_EQ(0, spawn_fork(verify_rest));
	ASSERT_EQ(sizeof(message), read(uffd, &message, sizeof(message)));
	process_join_thread(thread);
	verify_rest();
}

/* Forks once the parent has begun to trace this process, and returns the child's status. */
static int fork_under_tracer(void (*body)(void))
{
	ASSERT_EQ(0, ptrace(PTRACE_TRACEME, 0, NULL, NULL));
	ASSERT_EQ(0, raise(SIGSTOP));
	return spawn_fork(body);
}

/* Lets @tracee run until it forks, and returns the child, which has yet to run. */
static pid_t catch_child(pid_t tracee)
{
	unsigned long child;
	int status;

	ASSERT_EQ(tracee, waitpid(tracee, &status, 0));
	ASSERT_EQ(0, ptrace(PTRACE_SETOPTIONS, tracee, NULL, PTRACE_O_TRACEFORK));
	ASSERT_EQ(0, ptrace(PTRACE_CONT, tracee, NULL, NULL));
	ASSERT_EQ(tracee, waitpid(tracee, &status, 0));
	ASSERT_EQ(PTRACE_EVENT_FORK, status >> 16);
	ASSERT_EQ(0, ptrace(PTRACE_GETEVENTMSG, tracee, NULL, &child));
	ASSERT_EQ(0, ptrace(PTRACE_DETACH, tracee, NULL, NULL));
	ASSERT_EQ(child, waitpid((pid_t)child, &status, 0));
	return (pid_t)child;
}

/* Nothing keeps khugepaged from doing the same, until the child has registered its memory. */
TEST_F(racing, holes_that_a_huge_page_fills_in_a_new_child_get_their_bytes)
{
	const struct iovec unit = { block, geometry_huge_page() };
	pid_t tracee, child;
	long handle;

	verify_block();
	chill_collapse(block);
	tracee = fork();
	if (!tracee) {
		pattern_fill(block, CHILL_SIZE, 1);
		chill(block);
		/* A huge page needs one small one to begin from. */
		(void)*(volatile char *)(block + process_page_size());
		EXPECT_EQ(0, fork_under_tracer(verify_block));
		_exit(0);
	}
	child = catch_child(tracee);
	handle = sys_call(SYS_pidfd_open, child, 0);
	EXPECT_TRUE(
		EVENTUALLY(sys_call(SYS_process_madvise, handle, &unit, 1L, MADV_COLLAPSE, 0) > 0));
	ASSERT_EQ(0, ptrace(PTRACE_DETACH, child, NULL, NULL));
	EXPECT_EQ(0, spawn_wait(tracee));
}

/* The tracer's reads leave the unit with no hole, as a huge page would. */
TEST_F(racing, child_whose_holes_were_read_too_soon_aborts)
{
	pid_t tracee = fork(), child;

	if (!tracee) {
		ASSERT_EQ(0, madvise(block, CHILL_SIZE, MADV_NOHUGEPAGE));
		EXPECT_EQ(-SIGABRT, fork_under_tracer(do_nothing));
		_exit(0);
	}
	child = catch_child(tracee);
	for (size_t at = 0; at < geometry_unit(); at += process_page_size())
		ASSERT_EQ(0, ptrace(PTRACE_PEEKDATA, child, block + at, NULL));
	ASSERT_EQ(0, ptrace(PTRACE_DETACH, child, NULL, NULL));
	EXPECT_EQ(0, spawn_wait(tracee));
}

static ssize_t remap_in_callback(void *unused HARNESS_UNUSED, const char *bytes HARNESS_UNUSED,
				 size_t size)
{
	usleep(1000);
	ASSERT_EQ(block, mremap(block, process_page_size(), process_page_size(), 0));
	return (ssize_t)size;
}

static void *flush_all_streams(void *unused)
{
	FILE *const stream =
		fopencookie(NULL, "w", (cookie_io_functions_t){ .write = remap_in_callback });

	while (!is_over && fputc('x', stream) != EOF && !fflush(NULL))
		usleep(100);
	return unused;
}

TEST_F(racing, callback_of_a_stream_may_need_the_service)
{
	fork_beside(flush_all_streams, do_nothing);
}

static void grow_block(void)
{
	char *const grown = mremap(block, 2 * CHILL_SIZE, 8 * CHILL_SIZE, MREMAP_MAYMOVE);

	ASSERT_NE(MAP_FAILED, grown);
	EXPECT_TRUE(pattern_holds(grown, CHILL_SIZE, 1));
	EXPECT_TRUE(pattern_is_zero(grown + CHILL_SIZE, 7 * CHILL_SIZE));
}

TEST_F(racing, child_can_grow_a_mapping_that_is_partly_cold)
{
	EXPECT_EQ(0, spawn_fork(grow_block));
}

static int return_0(void *unused HARNESS_UNUSED)
{
	return 0;
}

TEST_F(racing, kernel_can_write_the_id_of_a_clone)
{
	static char stack[64 * KIB];
	pid_t *const word = (pid_t *)(void *)block;

	EXPECT_EQ(0, spawn_wait(clone(return_0, stack + sizeof(stack), CLONE_CHILD_SETTID | SIGCHLD,
				      NULL, NULL, NULL, word)));
	EXPECT_EQ(0, spawn_wait(clone(return_0, stack + sizeof(stack),
				      CLONE_VM | CLONE_CHILD_CLEARTID | SIGCHLD, NULL, NULL, NULL,
				      word + 4 * KIB)));
	EXPECT_EQ(0, word[4 * KIB]);
}

TEST_HARNESS_MAIN
