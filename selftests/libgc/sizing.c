/* SPDX-License-Identifier: MIT */
/* When the heap is collected, how large it gets, and what it says of that. */
#include <string.h>

#include "selftests/libgc/support/watch.h"

struct link {
	struct link *next;
	char rest[1000];
};

static struct link *chains[256];
static size_t refusals;

/* In many chains, so that a stray word keeps little. Returns the bytes that it got. */
static NOINLINE size_t keep(size_t bytes)
{
	size_t count = 0;

	for (; count < bytes / sizeof(struct link); count++) {
		struct link *link = GC_malloc(sizeof(*link));
		struct link **chain = &chains[count / 64 % ARRAY_SIZE(chains)];

		if (!link)
			break;
		memset(link->rest, 1, sizeof(link->rest));
		link->next = *chain;
		*chain = link;
	}
	return count * sizeof(struct link);
}

static void drop(void)
{
	memset(chains, 0, sizeof(chains));
	watch_wipe_stack();
}

FIXTURE(heap){};
FIXTURE_MODES(heap);

TEST_F_TIMEOUT(heap, dropped_memory_goes_back_to_the_kernel, 120)
{
	const size_t size = harness_in_guest() ? 256 * MIB : 1024 * MIB;

	keep(size);
	EXPECT_GT(process_resident(), size);
	drop();
	GC_gcollect();
	EXPECT_FALLS_TO(process_resident(), 100 * MIB);
	EXPECT_LT(GC_get_heap_size(), 100 * MIB);
}

TEST(garbage_does_not_grow_the_heap)
{
	keep(8 * MIB);
	watch_churn(200 * MIB);
	EXPECT_LT(GC_get_heap_size(), 20 * MIB);
}

static void *refuse(size_t size)
{
	refusals += size != 0;
	return NULL;
}

static void expect_limit(size_t least, size_t most)
{
	size_t kept;

	GC_set_warn_proc(GC_ignore_warn_proc);
	GC_set_oom_fn(refuse);
	for (size_t round = 1; round <= 2; round++) {
		kept = keep(2 * most);
		EXPECT_GT(kept, least);
		EXPECT_LE(kept, most);
		EXPECT_EQ(round, refusals);
		drop();
	}
}

TEST_WITH(limit_is_read_as_people_type_it, .env = { "GC_MAXIMUM_HEAP_SIZE= 32 mib" })
{
	expect_limit(28 * MIB, 32 * MIB);
}

TEST(limit_may_be_set_before_the_start)
{
	GC_set_max_heap_size(32 * MIB);
	expect_limit(28 * MIB, 32 * MIB);
}

TEST_WITH(limit_of_all_of_fallow_holds_too, .env = { "FALLOW_LIMIT=32M" })
{
	expect_limit(24 * MIB, 32 * MIB);
}

TEST_WITH(bad_setting_is_named, .env = { "GC_MAXIMUM_HEAP_SIZE=plenty" },
	  .message = "fallow: ignoring GC_MAXIMUM_HEAP_SIZE=plenty: *")
{
	EXPECT_GT(keep(40 * MIB), 39 * MIB);
}

TEST_WITH(limit_may_be_turned_off, .env = { "GC_MAXIMUM_HEAP_SIZE=None" })
{
	GC_set_max_heap_size(32 * MIB);
	EXPECT_GT(keep(40 * MIB), 39 * MIB);
}

TEST(absurd_sizes_fail_cleanly)
{
	GC_set_warn_proc(GC_ignore_warn_proc);
	for (volatile size_t short_by = 0; short_by < 5000; short_by += 1 + short_by) {
		EXPECT_NULL(GC_malloc(SIZE_MAX - short_by));
		EXPECT_NULL(GC_malloc_atomic(SIZE_MAX / 2 - short_by));
		EXPECT_NULL(GC_memalign(4096, SIZE_MAX - short_by));
	}
	EXPECT_FALSE(GC_expand_hp(SIZE_MAX));
}

TEST_WITH(initial_size_puts_off_collecting, .env = { "GC_INITIAL_HEAP_SIZE=64M" })
{
	watch_churn(40 * MIB);
	EXPECT_EQ(0, GC_get_gc_no());
	EXPECT_GE(GC_get_heap_size(), 64 * MIB);
}

TEST(disabling_nests)
{
	GC_init();
	GC_disable();
	GC_disable();
	GC_enable();
	watch_churn(8 * MIB);
	GC_gcollect();
	EXPECT_EQ(0, GC_get_gc_no());
	GC_enable();
	GC_gcollect();
	EXPECT_EQ(1, GC_get_gc_no());
}

TEST_WITH(collecting_can_be_switched_off, .env = { "GC_DONT_GC=1" })
{
	watch_churn(8 * MIB);
	EXPECT_EQ(0, GC_get_gc_no());
}

TEST_WITH(collections_are_logged, .env = { "GC_PRINT_STATS=1" },
	  .message = "fallow: full collection 1: * KiB live")
{
	GC_gcollect();
	EXPECT_EQ(1, GC_get_gc_no());
}

TEST(figures_follow_the_heap)
{
	GC_word size, unused, since, total;

	keep(16 * MIB);
	GC_gcollect();
	GC_disable();
	watch_churn(4 * MIB);
	GC_get_heap_usage_safe(&size, &unused, NULL, &since, &total);
	EXPECT_TRUE(since > 4 * MIB && since < 5 * MIB);
	EXPECT_TRUE(total > 20 * MIB && total < 22 * MIB);
	EXPECT_TRUE(size - unused > 20 * MIB && size - unused < 22 * MIB);
	EXPECT_EQ(size, GC_get_heap_size());
	EXPECT_EQ(total, GC_get_total_bytes());
}

static GC_EventType heard[16];
static size_t heard_count;

static void hear(GC_EventType event)
{
	heard[heard_count++ % ARRAY_SIZE(heard)] = event;
}

TEST(events_come_in_order)
{
	static const GC_EventType events[] = {
		GC_EVENT_START,
		GC_EVENT_PRE_STOP_WORLD,
		GC_EVENT_POST_STOP_WORLD,
		GC_EVENT_MARK_START,
		GC_EVENT_MARK_END,
		GC_EVENT_PRE_START_WORLD,
		GC_EVENT_POST_START_WORLD,
		GC_EVENT_RECLAIM_START,
		GC_EVENT_RECLAIM_END,
		GC_EVENT_END,
	};

	GC_init();
	GC_set_on_collection_event(hear);
	GC_gcollect();
	EXPECT_EQ(ARRAY_SIZE(events), heard_count);
	EXPECT_EQ(0, memcmp(events, heard, sizeof(events)));
}

TEST_HARNESS_MAIN
