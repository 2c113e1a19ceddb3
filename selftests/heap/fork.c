/* SPDX-License-Identifier: MIT */
/* A forked child has a heap of its own, which goes on sharing the old pages. */
#include <fcntl.h>
#include <unistd.h>

#include "selftests/harness/spawn.h"
#include "selftests/heap/support/world.h"

#define NODES (8 * MIB / sizeof(struct node))
#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_EXCLUSIVE (UINT64_C(1) << 56)

FIXTURE(child){};
FIXTURE_MODES(child);

FIXTURE_SETUP(child)
{
#ifdef __SANITIZE_THREAD__
	SKIP("ThreadSanitizer cannot start threads after a fork with threads");
#endif
	heap_start_pager();
	WORLD_OPEN(.mark_threads = 2);
	list_grow(0, NODES, FALLOW_SPACE_YOUNG);
	world_collect(FALLOW_COLLECT_FULL);
	/* A fill that came after the fork would count as a write. */
	heap_settle_pager();
}

static void grow_and_collect(void)
{
	list_grow(0, NODES, FALLOW_SPACE_YOUNG);
	list_thin(0, 4);
	world_collect_each();
	EXPECT_EQ(NODES / 2, list_check(0, 4));
}

TEST_F(child, allocates_and_collects_apart_from_its_parent)
{
	EXPECT_EQ(0, spawn_fork(grow_and_collect));
	EXPECT_EQ(NODES, list_check(0, 1));
	grow_and_collect();
}

static void collect_and_count_copied_pages(void)
{
	const int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	size_t pages = 0, copied = 0, last = 0;

	ASSERT_LE(0, pagemap);
	world_litter(8 * MIB);
	world_collect(FALLOW_COLLECT_YOUNG);
	world_collect(FALLOW_COLLECT_OLD);
	for (const struct node *node = world_root(0); node; node = (struct node *)node->next) {
		const size_t page = (uintptr_t)node / process_page_size();
		uint64_t entry;

		if (page == last)
			continue;
		last = page;
		ASSERT_EQ(8, pread(pagemap, &entry, 8, (off_t)(page * 8)));
		ASSERT_TRUE(entry & PAGEMAP_PRESENT);
		pages++;
		copied += !!(entry & PAGEMAP_EXCLUSIVE);
	}
	EXPECT_LE(copied, pages / 50);
}

TEST_F(child, collects_without_writing_to_old_pages)
{
	EXPECT_EQ(0, spawn_fork(collect_and_count_copied_pages));
}

TEST_HARNESS_MAIN
