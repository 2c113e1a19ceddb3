// SPDX-License-Identifier: MIT
/* No wrapper sees a linked program's advice. It holds for good if it is given without Fallow's threads. */
#include <sys/mman.h>

#include <fallow/privilege.h>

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

TEST_F(linked, dontdump_keeps_pages_from_the_keeper)
{
	advise_without_threads(MADV_DONTDUMP);
	chill_all_but_part();
}

TEST_HARNESS_MAIN
