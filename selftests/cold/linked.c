// SPDX-License-Identifier: MIT
/* A linked program's advice holds for good, if it goes through the C library or is given without Fallow's threads. */
#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fallow/code.h>
#include <fallow/privilege.h>

#include "base/kernel/inject.h"
#include "selftests/cold/support/chill.h"
#include "selftests/harness/spawn.h"

#define PART_SIZE (CHILL_SIZE / 2)

static char *block, *part;

FIXTURE(linked){};
FIXTURE_STORES(linked);

FIXTURE_SETUP(linked)
{
	chill_start();
	block = fallow_aligned_alloc(CHILL_SIZE, CHILL_SIZE);
	ASSERT_NE(NULL, block);
	part = block + 5 * process_page_size();
	pattern_fill(block, CHILL_SIZE, 1);
	chill(block);
}

static void expect_everything(void)
{
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
}

FIXTURE_TEARDOWN(linked)
{
	expect_everything();
}

static long advise_part(void *advice)
{
	return madvise(part, PART_SIZE, *(int *)advice);
}

static void advise_without_threads(int advice)
{
	ASSERT_EQ(0, fallow_call_without_threads(FALLOW_CHANGE_PRIVILEGES, advise_part, &advice));
	chill_start();
}

static void chill_all_but_part(void)
{
	chill_all_but(PART_SIZE, block, CHILL_SIZE);
	EXPECT_EQ(PART_SIZE, process_resident_in(part, PART_SIZE));
}

static void expect_all_but_part(void)
{
	unsigned char is_resident;

	for (char *page = block; page < block + CHILL_SIZE; page += process_page_size())
		ASSERT_EQ(page >= part && page < part + PART_SIZE ? -1 : 0,
			  mincore(page, 1, &is_resident));
}

/* Each fork hands back the part's neighbours, and lifts the cold service's own advice from them. */
TEST_F(linked, dontfork_holds_until_dofork)
{
	advise_without_threads(MADV_DONTFORK);
	for (int round = 0; round < 3; round++) {
		chill_all_but_part();
		EXPECT_EQ(0, spawn_fork(expect_all_but_part));
	}
	chill_all_but_part();
	advise_without_threads(MADV_DOFORK);
	chill(block);
	EXPECT_EQ(0, spawn_fork(expect_everything));
}

static int advise_by_syscall(void *start, size_t size, int advice)
{
	return (int)syscall(SYS_madvise, start, size, advice);
}

/* The part is away, and so has the service's own MADV_DONTFORK, when the program gives the same. */
static void expect_advice_to_hold(int (*advise)(void *start, size_t size, int advice))
{
	ASSERT_EQ(0, advise(part, PART_SIZE, MADV_DONTFORK));
	EXPECT_EQ(0, spawn_fork(expect_all_but_part));
	chill_all_but_part();
	EXPECT_EQ(0, spawn_fork(expect_all_but_part));
	ASSERT_EQ(0, advise(part, PART_SIZE, MADV_DOFORK));
	EXPECT_EQ(0, spawn_fork(expect_everything));
	EXPECT_EQ(-1, advise(part + 1, PART_SIZE, MADV_DONTFORK));
	EXPECT_EQ(EINVAL, errno);
}

TEST_F(linked, dontfork_on_cold_pages_holds_by_madvise)
{
	expect_advice_to_hold(madvise);
}

TEST_F(linked, dontfork_on_cold_pages_holds_by_syscall)
{
	expect_advice_to_hold(advise_by_syscall);
}

/* As a library that is loaded now would find it. */
TEST_F(linked, dontfork_on_cold_pages_holds_by_a_later_lookup)
{
	expect_advice_to_hold((typeof(madvise) *)dlsym(RTLD_DEFAULT, "madvise"));
}

TEST_F(linked, dontdump_keeps_pages_from_the_keeper)
{
	advise_without_threads(MADV_DONTDUMP);
	chill_all_but_part();
}

static void chill_in_child(void)
{
	chill_start();
	chill(chill_warm_block(2));
}

/* The child unmaps the service's records as it starts, and so comes upon those that were put off. */
TEST_F(linked, child_starts_after_the_kernel_has_refused_to_unmap)
{
	struct fallow_code_space *spaces[4];

	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++)
		ASSERT_NE(NULL, spaces[i] = fallow_code_space_create(NULL, NULL));
	fallow_inject(INJECT_MUNMAP, 1, ENOMEM);
	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++)
		fallow_code_space_destroy(spaces[i]);
	ASSERT_LE(ARRAY_SIZE(spaces), fallow_injected(INJECT_MUNMAP));
	fallow_inject(INJECT_MUNMAP, 0, 0);
	EXPECT_EQ(0, spawn_fork(chill_in_child));
}

TEST_HARNESS_MAIN
