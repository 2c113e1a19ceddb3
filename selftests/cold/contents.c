// SPDX-License-Identifier: MIT
/* Pages go, and come back as they were to whoever touches them. */
#include <dirent.h>
#include <fcntl.h>
#include <locale.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/kernel/geometry.h"
#include "selftests/cold/support/chill.h"
#include "selftests/harness/spawn.h"

#define WRITERS 3

FIXTURE(cold){};
FIXTURE_STORES(cold);

FIXTURE_SETUP(cold)
{
	chill_start();
}

TEST_F(cold, trim_returns_the_memory_of_small_blocks)
{
	struct chain *chain = heap_grow(64 * MIB, 0);
	const size_t before = process_resident();

	chill_trim();
	EXPECT_LE(48 * MIB, heap_stats().cold_bytes);
	EXPECT_GE(before / (variant->has_file ? 8 : 3), process_resident());
	EXPECT_EQ(variant->has_file, heap_stats().cold_file_bytes > 0);
	heap_verify(chain);
	EXPECT_LE(48 * MIB, heap_stats().cold_restored_bytes);
	fallow_malloc_check();
}

TEST_F(cold, page_that_is_written_and_frozen_again_keeps_its_new_bytes)
{
	char *const block = chill_block(1), *const mirror =
						    mmap(NULL, CHILL_SIZE, PROT_READ | PROT_WRITE,
							 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t random = 0;

	pattern_fill(mirror, CHILL_SIZE, 1);
	for (int round = 0; round < 8; round++) {
		for (int i = 0; i < 40; i++) {
			const size_t at = pattern_random(&random) % CHILL_SIZE;

			block[at] = ++mirror[at];
			usleep(1500);
		}
		chill(block);
	}
	EXPECT_EQ(0, memcmp(block, mirror, CHILL_SIZE));
	/* Stale copies do not pile up. */
	chill(block);
	chill_trim();
	EXPECT_GE(CHILL_SIZE / 2, heap_stats().cold_stored_bytes + heap_stats().cold_file_bytes);
}

TEST_F(cold, system_calls_read_and_write_it)
{
	const int file = open("data", O_RDWR | O_CREAT, 0600);
	char *const from = chill_block(1), *const to = chill_block(2);
	const struct iovec there = { to, CHILL_SIZE }, here = { chill_block(3), CHILL_SIZE };

	/* Where the file system allows it, the kernel then pins the pages. */
	fcntl(file, F_SETFL, O_DIRECT);
	ASSERT_EQ(CHILL_SIZE, write(file, from, CHILL_SIZE));
	ASSERT_EQ(CHILL_SIZE, pread(file, to, CHILL_SIZE, 0));
	chill(to);
	ASSERT_EQ(CHILL_SIZE, process_vm_readv(getpid(), &here, 1, &there, 1, 0));
	EXPECT_TRUE(pattern_holds(here.iov_base, CHILL_SIZE, 1));
}

TEST_F(cold, holes_between_cold_pages_stay_zero)
{
	const size_t page = process_page_size();
	char *const block = chill_warm_block(1);

	ASSERT_EQ(0, madvise(block, CHILL_SIZE, MADV_DONTNEED));
	ASSERT_EQ(0, madvise(block, CHILL_SIZE, MADV_NOHUGEPAGE));
	for (size_t at = 0; at < CHILL_SIZE; at += 3 * page)
		pattern_fill(block + at, page, at);
	chill_trim();
	/* The holes may have the page of zeros, which counts as resident. */
	for (size_t at = 0; at < CHILL_SIZE; at += 3 * page) {
		if (process_resident_in(block + at, page))
			chill_all_but(0, block + at, page);
	}
	for (size_t at = CHILL_SIZE; at;) {
		at -= page;
		ASSERT_TRUE(at % (3 * page) ? pattern_is_zero(block + at, page) :
					      pattern_holds(block + at, page, at));
	}
}

TEST_F(cold, freed_block_is_dropped_and_not_restored)
{
	char *block = chill_block(1);
	const struct fallow_stats before = heap_stats();

	free(block);
	EXPECT_FALLS_TO(heap_stats().cold_bytes, before.cold_bytes - CHILL_SIZE);
	block = calloc(1, CHILL_SIZE);
	EXPECT_TRUE(pattern_is_zero(block, CHILL_SIZE));
	EXPECT_GT(before.cold_restored_bytes + MIB / 2, heap_stats().cold_restored_bytes);
	EXPECT_GT(MIB, heap_stats().cold_stored_bytes);
	free(block);
}

TEST_F(cold, freed_small_blocks_are_dropped_and_not_restored)
{
	static char *blocks[32 * 1024];
	struct fallow_stats before;

	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		pattern_fill(blocks[i] = malloc(KIB), KIB, i);
	chill_trim();
	before = heap_stats();
	ASSERT_LE(30 * MIB, before.cold_bytes);
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		free(blocks[i]);
	fallow_trim();
	EXPECT_FALLS_TO(heap_stats().cold_bytes, 2 * MIB);
	EXPECT_GT(before.cold_restored_bytes + 2 * MIB, heap_stats().cold_restored_bytes);
}

TEST_F(cold, realloc_keeps_the_bytes)
{
	char *block = chill_block(1);
	/* So that it cannot grow where it is. */
	char *const neighbour = chill_block(2);
	struct span units;

	block = realloc(block, 40 * CHILL_SIZE);
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
	/* It is no longer aligned, and a few pages alone in their unit stay. */
	units = span_inside((struct span){ block, CHILL_SIZE }, geometry_unit());
	chill_all_but(0, units.start, units.size);
	block = realloc(block, CHILL_SIZE / 2 + 100);
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE / 2 + 100, 1));
	chill_trim();
	block = realloc(block, 100);
	EXPECT_TRUE(pattern_holds(block, 100, 1));
	EXPECT_TRUE(pattern_holds(neighbour, CHILL_SIZE, 2));
	free(block);
}

static struct {
	uint64_t *counters;
	_Atomic bool is_over;
} race;

/* Counts in a word of its own in every page, and checks that each count is the one it left. */
static void *count_up(void *argument)
{
	const size_t stride = process_page_size() / sizeof(uint64_t);
	uint64_t random = (uintptr_t)argument;

	for (uint64_t round = 0; !race.is_over; round++) {
		for (size_t i = (uintptr_t)argument; i < CHILL_SIZE / sizeof(uint64_t);
		     i += stride) {
			ASSERT_EQ(round, race.counters[i]);
			race.counters[i] = round + 1;
		}
		usleep((useconds_t)(pattern_random(&random) % 8000));
	}
	return NULL;
}

TEST_F_WITH(cold, racing_writes_are_never_lost, .env = { CONSTANTLY }, .timeout = 120)
{
	pthread_t writers[WRITERS];

	race.counters = calloc(1, CHILL_SIZE);
	for (uintptr_t i = 0; i < WRITERS; i++)
		writers[i] = process_start_thread(count_up, (void *)i);
	while (heap_stats().cold_evicted_bytes < (harness_in_guest() ? MIB : 32 * CHILL_SIZE))
		chill_trim();
	race.is_over = true;
	for (size_t i = 0; i < WRITERS; i++)
		process_join_thread(writers[i]);
}

/* The C library keeps both of these in blocks from malloc. */
TEST_F_WITH(cold, locale_and_thread_data_may_be_cold, .env = { CONSTANTLY })
{
	if (!setlocale(LC_ALL, "C.UTF-8"))
		SKIP("there is no locale C.UTF-8");
	for (int i = 0; i < 10; i++) {
		heap_start_churning();
		chill_trim();
		heap_stop_churning();
		ASSERT_EQ(2, mblen("\xc3\xa9", 2));
	}
}

static pthread_t main_thread;

static void *outlive_main(void *block)
{
	/* The cold service leaves with the main thread, and growth brings another. */
	process_join_thread(main_thread);
	ASSERT_TRUE(EVENTUALLY(process_helpers(NULL) == 0));
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
	heap_grow(2 * HEAP_PAGER_GROWTH, 0);
	chill_start();
	chill(block);
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
	chill(block);
	return NULL;
}

SUBPROGRAM(end_with_pthread_exit)
{
	chill_start();
	main_thread = pthread_self();
	process_start_thread(outlive_main, chill_block(1));
	pthread_exit(NULL);
}

TEST_F(cold, process_ends_with_its_last_thread)
{
	EXPECT_EQ(0, spawn_run(&(struct spawn){ .subprogram = "end_with_pthread_exit" }));
}

TEST_WITH(file_has_no_name_and_is_the_owners_alone, CHILL_OPTIONS(ON_DEMAND, IN_A_FILE))
{
	struct dirent **names;
	struct stat file;

	chill_start();
	chill_block(1);
	ASSERT_EQ(0, stat(chill_spill_path(), &file));
	EXPECT_EQ(S_IFREG | 0600, file.st_mode);
	EXPECT_EQ(0, file.st_nlink);
	EXPECT_LE(heap_stats().cold_file_bytes, (uint64_t)file.st_size);
	EXPECT_EQ(2, scandir(".", &names, NULL, NULL));
	EXPECT_EQ(-1, linkat(AT_FDCWD, chill_spill_path(), AT_FDCWD, "name", AT_SYMLINK_FOLLOW));
}

TEST_HARNESS_MAIN
