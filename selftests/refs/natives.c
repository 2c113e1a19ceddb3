/* SPDX-License-Identifier: MIT */
/* An object can own native memory, whose deleter runs exactly once. */
#include <time.h>

#include "selftests/refs/support/world.h"

FIXTURE_COLLECTIONS(native, false);

static size_t deletions[MANY];

static void count(void *counter)
{
	++*(size_t *)counter;
}

static struct fallow_native *own(void *object, size_t counter, size_t size)
{
	struct fallow_native *native =
		fallow_native_add(thread, object, &deletions[counter], count, size);

	ASSERT_NE(NULL, native);
	return native;
}

TEST_F(native, deleter_runs_once_when_its_object_dies_or_else_at_destroy)
{
	for (size_t i = 0; i < MANY; i += 2) {
		own(cell_new(i), i, 10);
		own(object_of(hold(cell_new(i))), i + 1, 1);
	}
	EXPECT_EQ(11 * MANY / 2, world_stats().native_bytes);
	for (size_t round = 0; round < 2; round++) {
		collect(variant->kind);
		EXPECT_EQ(MANY / 2, world_stats().native_bytes);
		for (size_t i = 0; i < MANY; i++)
			ASSERT_EQ(i % 2 == 0, deletions[i]);
	}
	own(cell_new(0), 0, 1);
	world_close();
	for (size_t i = 0; i < MANY; i++)
		ASSERT_EQ(i ? 1 : 2, deletions[i]);
}

TEST_F(native, entry_follows_its_object_through_moves)
{
	const struct fallow_ref owner = hold(cell_new(1));
	const struct cell *born = cell_of(owner);

	own(cell_of(owner), 0, 1);
	own(cell_of(owner), 1, 1);
	collect(FALLOW_COLLECT_YOUNG);
	EXPECT_NE(born, cell_of(owner));
	/* Leaves its region sparse, among others, for compaction. */
	for (size_t i = 0; i < 40000; i++) {
		struct cell *cell = cell_in(FALLOW_SPACE_OLD, i);

		if (i % 100 == 0)
			own(object_of(hold(cell)), 2, 1);
	}
	collect(variant->kind);
	collect(FALLOW_COLLECT_FULL);
	EXPECT_EQ(0, deletions[0] + deletions[1]);
	fallow_ref_delete(thread, owner);
	collect(FALLOW_COLLECT_OLD);
	EXPECT_EQ(1, deletions[0]);
	EXPECT_EQ(1, deletions[1]);
	EXPECT_EQ(0, deletions[2]);
}

TEST_F(native, owner_may_be_in_any_space)
{
	own(cell_in(FALLOW_SPACE_OLD, 0), 0, 1);
	own(cell_in(FALLOW_SPACE_NON_MOVABLE, 0), 0, 1);
	own(row_new(strong_row, MIB / 8), 0, 1);
	own(cell_in(FALLOW_SPACE_READ_ONLY, 0), 1, 1);
	collect(variant->kind);
	collect(FALLOW_COLLECT_OLD);
	EXPECT_EQ(3, deletions[0]);
	EXPECT_EQ(0, deletions[1]);
	world_close();
	EXPECT_EQ(1, deletions[1]);
}

TEST_F(native, update_replaces_the_pointer_and_the_size)
{
	const struct fallow_ref owner = hold(cell_new(1));
	struct fallow_native *native = own(object_of(owner), 0, 1000);

	collect(variant->kind);
	fallow_native_update(thread, native, &deletions[1], 30);
	EXPECT_EQ(30, world_stats().native_bytes);
	fallow_ref_delete(thread, owner);
	collect(FALLOW_COLLECT_OLD);
	EXPECT_EQ(0, deletions[0]);
	EXPECT_EQ(1, deletions[1]);
	EXPECT_EQ(0, world_stats().native_bytes);
}

TEST_F(native, remove_gives_the_pointer_back_undeleted)
{
	struct fallow_native *old = own(object_of(hold(cell_new(0))), 0, 1000);

	collect(variant->kind);
	EXPECT_EQ(&deletions[0], fallow_native_remove(thread, old));
	EXPECT_EQ(&deletions[1], fallow_native_remove(thread, own(cell_new(1), 1, 1000)));
	collect(variant->kind);
	EXPECT_EQ(0, world_stats().native_bytes);
	world_close();
	EXPECT_EQ(0, deletions[0] + deletions[1]);
}

static void release(void *word)
{
	fallow_ref_release(heap, (struct fallow_ref){ (uintptr_t)word });
	deletions[0]++;
}

TEST_F(native, deleter_may_release_a_reference)
{
	const struct fallow_ref global = hold(cell_new(1)), weak = watch(object_of(global));

	ASSERT_NE(NULL, fallow_native_add(thread, cell_new(0), (void *)global.word, release, 1));
	collect(variant->kind);
	collect(FALLOW_COLLECT_OLD);
	EXPECT_TRUE(has_died(weak));
	ASSERT_NE(NULL, fallow_native_add(thread, cell_new(0), (void *)weak.word, release, 1));
	world_close();
	EXPECT_EQ(2, deletions[0]);
}

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void dawdle(void *spent)
{
	const uint64_t start = now();

	nanosleep(&(struct timespec){ .tv_nsec = 10000000 }, NULL);
	*(uint64_t *)spent = now() - start;
}

/* Two intervals that do not overlap fit in the one around them, however slow the machine. */
TEST_F(native, deleter_runs_outside_the_pause)
{
	const uint64_t start = now();
	uint64_t spent = 0;

	ASSERT_NE(NULL, fallow_native_add(thread, cell_new(0), &spent, dawdle, 1));
	collect(variant->kind);
	EXPECT_LT(0, spent);
	EXPECT_LE(world_stats().pause_ns + spent, now() - start);
}

FIXTURE_WORLD(size);

TEST_F(size, brings_young_collections_forward)
{
	for (size_t i = 0; i < MANY; i++) {
		own(fallow_allocate(thread, cell_class), 0, MIB);
		ASSERT_LE(world_stats().native_bytes, 300 * MIB);
	}
	EXPECT_GE(deletions[0], MANY - 300);
}

TEST_F(size, brings_old_collections_forward)
{
	for (size_t i = 0; i < MANY; i++) {
		own(fallow_allocate_in(thread, cell_class, 0, FALLOW_SPACE_OLD, 0), 0, MIB);
		ASSERT_LE(world_stats().native_bytes, 1000 * MIB);
	}
	EXPECT_GE(deletions[0], MANY - 1000);
}

TEST_F(size, that_an_update_adds_counts_too)
{
	fallow_native_update(thread, own(cell_new(0), 0, 0), &deletions[0], 1024 * MIB);
	churn(1);
	EXPECT_EQ(1, deletions[0]);
}

TEST_HARNESS_MAIN
