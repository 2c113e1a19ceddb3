/* SPDX-License-Identifier: MIT */
/* In uffd mode the pager populates each space as it grows. */
#include <string.h>

#include "base/kernel/clock.h"
#include "base/kernel/geometry.h"
#include "selftests/heap/support/world.h"
#include "uffd/fill.h"
#include "uffd/pager.h"

#define GROWTH size_max(128 * MIB, 12 * geometry_unit())

FIXTURE(growing){};
FIXTURE_VARIANT(growing)
{
	enum fallow_space space;
	size_t size;
};

#define GROWING(name, space, size)                                                        \
	FIXTURE_VARIANT_ADD_WITH(growing, name, .env = { "FALLOW_PAGER=uffd" },           \
				 .user = USER_ORDINARY, .before_exec = modes_before_exec) \
	{                                                                                 \
		(space), (size)                                                           \
	}

GROWING(young, FALLOW_SPACE_YOUNG, 4 * KIB);
GROWING(old, FALLOW_SPACE_OLD, 4 * KIB);
GROWING(huge, FALLOW_SPACE_OLD, REGION);
GROWING(very_huge, FALLOW_SPACE_OLD, 128 * MIB);

static size_t supplied(void)
{
	const struct fallow_stats stats = heap_stats();

	return stats.pager_moved_bytes + stats.pager_copied_bytes;
}

/* In a very large object the pager waits for a probe to be written, and then runs on past it. */
static void write_behind_pager(char *at, const char *end)
{
	char *page = (char *)align_down((uintptr_t)at, geometry_page());
	char *next = (char *)align_up((uintptr_t)at + 1, geometry_unit());
	const bool is_probe = next + geometry_unit() <= end && !process_resident_in(page, 1);

	if (!is_probe)
		return;
	memset(at, 1, (size_t)(next - at));
	ASSERT_TRUE(EVENTUALLY(process_resident_in(next, 1)));
}

/* Grows no faster than the pager keeps up. */
static void grow_behind_pager(enum fallow_space space, size_t size)
{
	const size_t length = size - sizeof(struct bytes);
	char *at = NULL, *end = NULL;

	for (size_t done = 0; done < GROWTH; done += 2 * KIB) {
		if (at >= end) {
			at = ((struct bytes *)world_new(world.bytes, length, space))->data;
			end = at + length;
		}
		if ((uintptr_t)at % geometry_unit() < 2 * KIB)
			write_behind_pager(at, end);
		*at = 1;
		at += 2 * KIB;
		if (done % REGION == 0)
			heap_settle_pager();
	}
}

TEST_F(growing, space_is_supplied_by_the_pager)
{
	size_t before;

	if (!modes_moves_permitted())
		SKIP("the kernel cannot move pages");
	fallow_pager_never_yield();
	WORLD_OPEN(0);
	fallow_forbid_collection(world.thread);
	/* The managed heap's growth alone must start the pager. */
	for (size_t done = 0; done < 2 * HEAP_PAGER_GROWTH + geometry_unit(); done += variant->size)
		memset(((struct bytes *)world_new(world.bytes, variant->size, variant->space))
			       ->data,
		       1, variant->size);
	heap_await_mode(modes_expected());
	before = supplied();
	grow_behind_pager(variant->space, variant->size);
	EXPECT_GE(supplied() - before, GROWTH / 4 * 3);
}

TEST_WITH(shrinking_an_array_cancels_the_fills_of_its_tail, .env = { "FALLOW_PAGER=thread" })
{
	struct bytes *bytes;
	const char *unit;
	uint64_t requested_at;

	WORLD_OPEN(0);
	bytes = world_keep(0, world_new(world.bytes, GROWTH, FALLOW_SPACE_OLD));
	memset(bytes->data, 1, GROWTH);
	heap_await_mode(FALLOW_PAGER_THREAD);
	unit = (char *)align_up((uintptr_t)bytes + GROWTH / 2, geometry_unit());
	requested_at = clock_now();
	ASSERT_FALSE(fill_is_cancelled(unit, requested_at));
	ASSERT_EQ(0, fallow_shrink(world.thread, bytes, 64));
	EXPECT_TRUE(fill_is_cancelled(unit, requested_at));
}

TEST_HARNESS_MAIN
