/* SPDX-License-Identifier: MIT */
/* A page source other than zeros: its pages arrive through a fault service as they are touched. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/kernel/inject.h"
#include "base/threads/atomic.h"
#include "selftests/harness/shortage.h"
#include "selftests/harness/spawn.h"
#include "selftests/pager/support/pace.h"
#include "uffd/lazy.h"

#define CHUNK (64 * KIB)
#define CHUNKS 64

static struct span range;
static _Atomic int read_error;
static _Atomic unsigned int reads;

static char *chunk_at(size_t index)
{
	return range.start + index * CHUNK;
}

static int numbered_read(struct lazy_range *lazy HARNESS_UNUSED, struct span chunk,
			 size_t horizon HARNESS_UNUSED, char *staging)
{
	reads++;
	pattern_fill(staging, chunk.size, (size_t)(chunk.start - range.start) / CHUNK);
	return read_error;
}

static int numbered_open(struct lazy_range *lazy HARNESS_UNUSED)
{
	return 0;
}

static void numbered_close(struct lazy_range *lazy HARNESS_UNUSED)
{
}

FIXTURE(source){};
FIXTURE_VARIANT(source)
{
	enum fallow_pager_mode asked;
	enum harness_user user;
};
MODES_ADD(source, uffd_root, "uffd", FALLOW_PAGER_UFFD, USER_ROOT);

static void serve_numbers(void)
{
	static const struct lazy_reader numbered = { CHUNK, numbered_open, numbered_close,
						     numbered_read };
	static _Atomic bool supplied[CHUNKS];
	static struct lazy_range lazy;
	char *mapping =
		mmap(NULL, (CHUNKS + 2) * CHUNK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ASSERT_NE(MAP_FAILED, mapping);
	range = (struct span){ address_up(mapping, CHUNK), CHUNKS * CHUNK };
	lazy = (struct lazy_range){
		.span = range, .reader = &numbered, .target = TARGET_ANYWHERE, .supplied = supplied
	};
	ASSERT_EQ(0, guarded_fd_adopt(&lazy.file, open("/dev/null", O_RDONLY)));
	ASSERT_EQ(NULL, lazy_add(&lazy));
}

FIXTURE_SETUP(source)
{
	serve_numbers();
}

TEST_F(source, only_touched_chunks_are_read)
{
	EXPECT_TRUE(pattern_holds(chunk_at(40), CHUNK, 40));
	EXPECT_TRUE(pattern_holds(chunk_at(3), CHUNK, 3));
	EXPECT_EQ(2 * CHUNK, process_resident_in(range.start, range.size));
	EXPECT_GE(reads, 2);
	EXPECT_GE(heap_stats().pager_faults, 2);
}

TEST_F(source, system_call_waits_for_the_right_bytes)
{
	char copy[KIB];
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(sizeof(copy), write(ends[1], chunk_at(7), sizeof(copy)));
	ASSERT_EQ(sizeof(copy), read(ends[0], copy, sizeof(copy)));
	EXPECT_TRUE(pattern_holds(copy, sizeof(copy), 7));
}

TEST_F(source, discarded_page_comes_back_without_harm_to_its_neighbours)
{
	if (geometry_page() == CHUNK)
		SKIP("a chunk is a single page here");
	chunk_at(6)[-1] = 'x';
	ASSERT_EQ(0, madvise(chunk_at(5), geometry_page(), MADV_DONTNEED));
	EXPECT_TRUE(pattern_holds(chunk_at(5), CHUNK - 8, 5));
	EXPECT_EQ('x', chunk_at(6)[-1]);
}

TEST_F_ABORT(source, unreadable_source_stops_the_process, "I*/* error")
{
	read_error = -EIO;
	EXPECT_TRUE(pattern_holds(chunk_at(0), CHUNK, 0));
}

TEST_F_ABORT(source, pages_that_cannot_be_supplied_never_turn_into_zeros, "cannot supply")
{
	fallow_inject(INJECT_UFFD_COPY, 1, EPERM);
	EXPECT_TRUE(pattern_holds(chunk_at(0), CHUNK, 0));
}

TEST_F(source, shortage_of_memory_is_waited_out)
{
	const pthread_t ender = shortage_begin(INJECT_UFFD_COPY, 2 * RETRY_BRIEF);

	EXPECT_TRUE(pattern_holds(chunk_at(0), CHUNK, 0));
	ASSERT_EQ(0, pthread_join(ender, NULL));
}

#ifndef __SANITIZE_THREAD__
static const volatile char *touched_early;

static void touch_early(void)
{
	if (touched_early)
		(void)*touched_early;
}

static void register_before_fallow_does(void)
{
	pthread_atfork(NULL, NULL, touch_early);
}

static void (*const before_constructors)(void)
	__attribute__((used, section(".init_array.00000"))) = register_before_fallow_does;

static void read_ninth_chunk(void)
{
	EXPECT_TRUE(pattern_holds(chunk_at(9), CHUNK, 9));
}

TEST_F(source, child_dies_if_an_older_fork_handler_has_read_zeros)
{
	EXPECT_EQ(0, spawn_fork(read_ninth_chunk));
	touched_early = chunk_at(9);
	EXPECT_EQ(-SIGABRT, spawn_fork(read_ninth_chunk));
}

static void *read_after_main_has_gone(void *main_thread)
{
	ASSERT_EQ(0, pthread_join(*(const pthread_t *)main_thread, NULL));
	serve_numbers();
	read_error = -EIO;
	EXPECT_TRUE(pattern_holds(chunk_at(0), CHUNK, 0));
	return NULL;
}

SUBPROGRAM(outlive_main)
{
	static pthread_t main_thread;

	main_thread = pthread_self();
	process_start_thread(read_after_main_has_gone, &main_thread);
	pthread_exit(NULL);
}

TEST_F(source, cause_is_told_after_main_has_gone)
{
	struct spawn spawn = { .subprogram = "outlive_main" };

	EXPECT_EQ(-SIGABRT, spawn_run(&spawn));
	EXPECT_NE(NULL, strstr(spawn.err, strerror(EIO)));
}
#endif

TEST_HARNESS_MAIN
