/* SPDX-License-Identifier: MIT */
/* Running out of memory in each space, and recovering. */
#include <setjmp.h>

#include "selftests/heap/support/world.h"

#define LIMIT (3 * MIB)
#define SMALL (256 * SCALE)

struct link {
	struct fallow_array array;
	fallow_value next;
};

static struct {
	size_t calls;
	size_t size;
	enum fallow_space space;
	struct fallow_heap_stats stats;
	jmp_buf *escape;
} report;

/* Builds an error, as a runtime would. */
static void out_of_memory(struct fallow_thread *thread, size_t size, enum fallow_space space,
			  void *data)
{
	EXPECT_EQ(world.thread, thread);
	EXPECT_EQ(&report, data);
	report.calls++;
	report.size = size;
	report.space = space;
	report.stats = world_stats();
	world_keep(1, fallow_allocate(thread, world.node));
	if (report.escape)
		longjmp(*report.escape, 1);
}

FIXTURE(full){};
FIXTURE_VARIANT(full)
{
	enum fallow_space asked;
	size_t size;
	enum fallow_space blamed;
	bool limits_space;
};

#define FULL(name, asked, size, blamed, limits_space)                           \
	FIXTURE_VARIANT_ADD(full, name)                                         \
	{                                                                       \
		FALLOW_SPACE_##asked, size, FALLOW_SPACE_##blamed, limits_space \
	}

FULL(heap_by_young, YOUNG, SMALL, YOUNG, false);
FULL(heap_by_old, OLD, SMALL, OLD, false);
FULL(heap_by_non_movable, NON_MOVABLE, SMALL, NON_MOVABLE, false);
FULL(heap_by_read_only, READ_ONLY, SMALL, READ_ONLY, false);
FULL(heap_by_huge, YOUNG, REGION, HUGE, false);
FULL(old_by_promotion, YOUNG, SMALL, OLD, true);
FULL(old, OLD, SMALL, OLD, true);
FULL(non_movable, NON_MOVABLE, SMALL, NON_MOVABLE, true);
FULL(read_only, READ_ONLY, SMALL, READ_ONLY, true);
FULL(huge, OLD, REGION, HUGE, true);

FIXTURE_SETUP(full)
{
	WORLD_OPEN(.limit = variant->limits_space ? 0 : LIMIT, .out_of_memory = out_of_memory,
		   .data = &report);
	if (variant->limits_space)
		ASSERT_EQ(0, fallow_set_space_limit(world.thread, variant->blamed, LIMIT));
}

/* Return: the bytes that were added to the chain in root 0. */
static size_t exhaust(enum fallow_space space, size_t size)
{
	const struct fallow_class *type =
		WORLD_CLASS(.name = "link", .fixed_size = sizeof(struct link),
			    .fixed.strong = FALLOW_SLOT(struct link, next), .element_size = 1);
	const size_t length = size - sizeof(struct link);
	size_t total = 0;

	for (struct link *link;
	     (link = fallow_allocate_in(world.thread, type, length, space, 0));) {
		link->next = world.roots[0];
		world_keep(0, link);
		total += size;
		if (total > 256 * MIB)
			FAIL("nothing limits the heap");
	}
	return total;
}

static size_t chain_bytes(void)
{
	size_t total = 0;

	for (struct link *link = world_root(0); link; link = (struct link *)link->next)
		total += fallow_object_size(link);
	return total;
}

/* Promotion cannot be refused, so a young region may take the old space past its own limit. */
static size_t slack(const FIXTURE_VARIANT(full) * variant)
{
	return variant->limits_space && variant->blamed == FALLOW_SPACE_OLD ? REGION : 0;
}

TEST_F(full, callback_comes_once_then_the_overshoot_then_null)
{
	const size_t total = exhaust(variant->asked, variant->size);

	EXPECT_EQ(1, report.calls);
	EXPECT_EQ(variant->size, report.size);
	EXPECT_EQ(variant->blamed, report.space);
	EXPECT_LE(1, report.stats.full_collections);
	EXPECT_GE(report.stats.used_bytes, LIMIT - REGION);
	EXPECT_EQ(variant->limits_space ? SIZE_MAX : LIMIT + OVERSHOOT, report.stats.limit_bytes);
	EXPECT_NE(NULL, world_root(1));
	EXPECT_GE(total, LIMIT + OVERSHOOT - 2 * REGION);
	EXPECT_LE(total, LIMIT + OVERSHOOT + slack(variant));
	EXPECT_EQ(ENOMEM, fallow_last_error(world.thread)->code);
	EXPECT_MATCH("no room in the * of class link*", fallow_last_error(world.thread)->message);
	world_collect_each();
	EXPECT_EQ(total, chain_bytes());
}

/* Read-only objects cannot be dropped, so there the limit stays raised. */
TEST_F(full, limit_and_callback_return_once_memory_is_dropped)
{
	const bool mortal = variant->asked != FALLOW_SPACE_READ_ONLY;

	for (size_t round = 1; round <= 3; round++) {
		const size_t total = exhaust(variant->asked, variant->size);

		EXPECT_EQ(mortal || round == 1, total >= LIMIT);
		EXPECT_EQ(mortal ? round : 1, report.calls);
		world_keep(0, NULL);
		world_keep(1, NULL);
	}
	world_collect(FALLOW_COLLECT_OLD);
	if (!variant->limits_space)
		EXPECT_EQ(mortal ? LIMIT : LIMIT + OVERSHOOT, world_stats().limit_bytes);
}

static bool exhaust_and_escape(enum fallow_space space, size_t size)
{
	static jmp_buf escape;

	report.escape = &escape;
	if (setjmp(escape))
		return true;
	exhaust(space, size);
	return false;
}

TEST_F(full, callback_may_longjmp)
{
	ASSERT_TRUE(exhaust_and_escape(variant->asked, variant->size));
	world_collect_each();
	EXPECT_GE(chain_bytes(), LIMIT - REGION);
	if (variant->asked == FALLOW_SPACE_READ_ONLY)
		return;
	world_keep(0, NULL);
	EXPECT_TRUE(exhaust_and_escape(variant->asked, variant->size));
	EXPECT_EQ(2, report.calls);
}

TEST(each_request_that_could_never_fit_is_reported)
{
	WORLD_OPEN(.limit = LIMIT, .out_of_memory = out_of_memory, .data = &report);
	for (size_t round = 1; round <= 3; round++) {
		EXPECT_NULL(fallow_allocate_array(world.thread, world.bytes, 4 * LIMIT));
		EXPECT_EQ(round, report.calls);
		list_grow(0, 10000, FALLOW_SPACE_YOUNG);
	}
}

TEST(forbidden_collection_runs_out_at_the_limit)
{
	WORLD_OPEN(.limit = LIMIT, .out_of_memory = out_of_memory, .data = &report);
	fallow_forbid_collection(world.thread);
	EXPECT_GE(exhaust(FALLOW_SPACE_YOUNG, SMALL), LIMIT);
	EXPECT_EQ(1, report.calls);
	EXPECT_EQ(0, world_collections());
	fallow_allow_collection(world.thread);
	world_keep(0, NULL);
	world_litter(2 * LIMIT);
	EXPECT_EQ(LIMIT, world_stats().limit_bytes);
}

TEST(trying_does_not_call_back)
{
	WORLD_OPEN(.limit = LIMIT, .out_of_memory = out_of_memory, .data = &report);
	EXPECT_NULL(fallow_allocate_in(world.thread, world.bytes, LIMIT, FALLOW_SPACE_YOUNG,
				       FALLOW_ALLOCATE_TRY));
	EXPECT_EQ(0, report.calls);
}

/* The survivors cannot be moved, and leave no hole that the nursery would take. */
TEST(shared_young_objects_fill_small_holes_when_there_is_no_other_room)
{
	const size_t count = 7 * REGION / sizeof(struct node);
	uint64_t collections;

	WORLD_OPEN(.limit = 7 * REGION + REGION / 2, .is_shared = true);
	ASSERT_EQ(count, list_grow(0, count, FALLOW_SPACE_OLD));
	list_thin(0, 2);
	for (struct node *node = world_root(0); node; node = (struct node *)node->next)
		ASSERT_EQ(0, node->number % 64 > 1 ? 0 : fallow_pin(world.thread, node));
	world_collect(FALLOW_COLLECT_OLD);
	collections = world_collections();
	EXPECT_EQ(count / 4, list_grow(1, count / 4, FALLOW_SPACE_YOUNG));
	EXPECT_EQ(collections, world_collections());
	EXPECT_EQ(7 * REGION, world_stats().committed_bytes);
}

TEST(smallest_heap_needs_no_callback)
{
	WORLD_OPEN(.limit = MIB);
	world_litter(8 * MIB);
	EXPECT_LE(world_stats().peak_committed_bytes, MIB);
	EXPECT_EQ(MIB + OVERSHOOT, exhaust(FALLOW_SPACE_YOUNG, SMALL));
}

TEST(refusal_by_the_kernel_is_out_of_memory_too)
{
	WORLD_OPEN(.out_of_memory = out_of_memory, .data = &report);
	world_litter(MIB);
	fallow_inject(INJECT_MMAP, 1, ENOMEM);
	fallow_inject(INJECT_MPROTECT, 1, ENOMEM);
	EXPECT_NULL(fallow_allocate_array(world.thread, world.bytes, 1024 * MIB));
	EXPECT_EQ(1, report.calls);
	fallow_inject(INJECT_MMAP, 0, 0);
	fallow_inject(INJECT_MPROTECT, 0, 0);
	EXPECT_NE(NULL, fallow_allocate_array(world.thread, world.bytes, 64 * MIB));
	fallow_verify(world.thread);
}

TEST_HARNESS_MAIN
