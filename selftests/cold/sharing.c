// SPDX-License-Identifier: MIT
/*
 * A page that a read holds across a fork is not replaced. A thread waits in a read into the page while a pipe
 * holds it, which is how a read from FUSE looks from outside. A copy would be held by nobody, and go cold.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/kernel/geometry.h"
#include "selftests/cold/support/chill.h"
#include "selftests/harness/spawn.h"

enum way {
	WAY_LIBC,
	WAY_RAW,
	WAY_AS_NOBODY,
};

static char *block, *page;
static int holder[2], source[2];
static _Atomic pid_t waiter;
static _Atomic bool is_over;

FIXTURE(sharing){};

FIXTURE_VARIANT(sharing)
{
	enum way way;
};

/* Collapsing would make the pages the parent's own, with no claim. */
#define SMALL_PAGES "FALLOW_HUGE_PAGES=off"

CHILL_ADD(sharing, libc, WAY_LIBC, ON_DEMAND, SMALL_PAGES);
CHILL_ADD(sharing, with_a_file, WAY_LIBC, ON_DEMAND, SMALL_PAGES, IN_A_FILE);
CHILL_ADD(sharing, raw, WAY_RAW, ON_DEMAND, SMALL_PAGES);
CHILL_ADD(sharing, as_nobody, WAY_AS_NOBODY, ON_DEMAND, SMALL_PAGES);

FIXTURE_SETUP(sharing)
{
	if (access("/proc/self/syscall", F_OK) || access("/proc/self/wchan", F_OK))
		SKIP("the kernel does not say where a thread waits");
	chill_start();
	if (variant->way == WAY_AS_NOBODY)
		ASSERT_EQ(0, setuid(HARNESS_NOBODY));
	block = chill_warm_block(1);
	ASSERT_EQ(0, madvise(block, CHILL_SIZE, MADV_NOHUGEPAGE));
	heap_settle_pager();
	page = block + 37 * process_page_size();
	ASSERT_EQ(0, pipe(holder));
	ASSERT_EQ(0, pipe(source));
}

FIXTURE_TEARDOWN(sharing)
{
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
}

static void fork_and_wait(enum way way)
{
	const pid_t child =
		way == WAY_RAW ? (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork();

	if (!child)
		_exit(0);
	ASSERT_EQ(0, spawn_wait(child));
}

static void *read_plainly(void *buffer)
{
	waiter = gettid();
	EXPECT_EQ(1, read(source[0], buffer, 1));
	return NULL;
}

static void *read_by_vector(void *buffer)
{
	waiter = gettid();
	EXPECT_EQ(1, readv(source[0], &(struct iovec){ buffer, 1 }, 1));
	return NULL;
}

static pthread_t start_waiter(void *(*wait)(void *), void *argument)
{
	const pthread_t thread = process_start_thread(wait, argument);

	ASSERT_TRUE(EVENTUALLY(waiter && process_thread_sleeps(waiter)));
	return thread;
}

static void finish_read(pthread_t reader, char byte)
{
	ASSERT_EQ(1, write(source[1], &byte, 1));
	process_join_thread(reader);
}

/* Returns the page's first byte. */
static char expect_held_page_to_stay(enum way way)
{
	char byte;

	ASSERT_EQ(1, vmsplice(holder[1], &(struct iovec){ page, 1 }, 1, 0));
	fork_and_wait(way);
	/* This much is the parent's own again, so that the page is in a unit that is being kept. */
	pattern_fill(block, 64 * KIB, 1);
	chill_all_but(0, block, 64 * KIB);
	chill_trim();
	EXPECT_EQ(process_page_size(), process_resident_in(page, process_page_size()));
	ASSERT_EQ(1, read(holder[0], &byte, 1));
	return byte;
}

static void expect_page_to_stay_for(void *(*reading)(void *), enum way way)
{
	const pthread_t reader = start_waiter(reading, page);

	finish_read(reader, expect_held_page_to_stay(way));
	chill(block);
}

TEST_F(sharing, page_stays_until_its_read_has_returned)
{
	expect_page_to_stay_for(read_plainly, variant->way);
}

TEST_F(sharing, page_stays_until_its_vectored_read_has_returned)
{
	expect_page_to_stay_for(read_by_vector, variant->way);
}

TEST_F(sharing, read_into_other_memory_keeps_no_page_if_that_shows)
{
	char byte;
	const pthread_t reader = start_waiter(read_plainly, &byte);
	const bool shows_arguments = !access("/proc/self/syscall", R_OK);

	fork_and_wait(variant->way);
	if (shows_arguments)
		chill(block);
	finish_read(reader, 0);
	chill(block);
}

static int open_io_uring(void)
{
	struct io_uring_params parameters = { 0 };
	const int ring = (int)syscall(SYS_io_uring_setup, 1, &parameters);

	if (ring < 0)
		SKIP("io_uring is refused: %s", strerror(errno));
	return ring;
}

TEST_F(sharing, page_stays_while_an_io_uring_is_open)
{
	const int ring = open_io_uring();

	expect_held_page_to_stay(variant->way);
	close(ring);
	chill(block);
}

TEST_F(sharing, page_stays_while_an_io_uring_is_only_mapped)
{
	const int ring = open_io_uring();
	void *queues = mmap(NULL, 1, PROT_READ, MAP_SHARED, ring, IORING_OFF_SQ_RING);

	ASSERT_NE(MAP_FAILED, queues);
	close(ring);
	expect_held_page_to_stay(variant->way);
	munmap(queues, 1);
	chill(block);
}

TEST_F(sharing, page_stays_while_there_is_a_context_for_io_submit)
{
	aio_context_t context = 0;

	if (syscall(SYS_io_setup, 1, &context))
		SKIP("the kernel has no io_setup");
	expect_held_page_to_stay(variant->way);
	ASSERT_EQ(0, syscall(SYS_io_destroy, context));
	chill(block);
}

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

static void *pass_gate(void *unused)
{
	waiter = gettid();
	pthread_mutex_lock(&gate);
	pthread_mutex_unlock(&gate);
	return unused;
}

TEST_F(sharing, idle_thread_keeps_no_page)
{
	pthread_t idler;

	pthread_mutex_lock(&gate);
	idler = start_waiter(pass_gate, NULL);
	fork_and_wait(variant->way);
	chill(block);
	pthread_mutex_unlock(&gate);
	process_join_thread(idler);
}

static void *spin(void *unused)
{
	while (!is_over)
		continue;
	return unused;
}

TEST_F(sharing, busy_thread_keeps_no_page)
{
	const pthread_t spinner = process_start_thread(spin, NULL);

	fork_and_wait(variant->way);
	chill(block);
	is_over = true;
	process_join_thread(spinner);
}

TEST_HARNESS_MAIN
