/* SPDX-License-Identifier: MIT */
/* A unit that cannot safely be remapped is copied, and no other is. */
#include "region/remap.h"

#include <string.h>

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/threads/lock.h"
#include "selftests/harness/heap.h"
#include "selftests/harness/modes.h"
#include "uffd/owners.h"

#define UNITS 4

/* The source ends a page after its units. */
FIXTURE(units)
{
	struct span from;
	char *to;
};

FIXTURE_SETUP(units)
{
	const size_t size = UNITS * geometry_unit();
	struct span both = { .size = 2 * (size + geometry_unit()) };

	ASSERT_EQ(0, sys_map(&both, SYS_PLACE_ANYWHERE));
	self->to = address_up(both.start, geometry_unit());
	self->from = (struct span){ self->to + size + geometry_unit(), size + geometry_page() };
	pattern_fill(self->from.start, self->from.size, 1);
}

static void expect_moved(struct span from, char *to, size_t copied_units)
{
	const struct span unmapped = remap_contents(from, to);

	EXPECT_EQ(UNITS * geometry_unit(), unmapped.size);
	EXPECT_TRUE(pattern_holds(to, from.size, 1));
	EXPECT_EQ((UNITS - copied_units) * geometry_unit(), heap_stats().remapped_bytes);
	for (size_t at = 0; at < unmapped.size; at += geometry_page())
		ASSERT_FALSE(sys_is_mapped((struct span){ from.start + at, geometry_page() }));
}

/* Sets @pages apart as a mapping that mremap() will move only by itself. */
static void register_with(enum uffd_kind kind, struct span pages)
{
	struct uffd uffd;

	ASSERT_EQ(0, uffd_open(&uffd, kind));
	ASSERT_EQ(0, uffd_register(&uffd, pages));
}

TEST_F(units, one_that_is_two_mappings_is_copied)
{
	const size_t half = geometry_unit() / 2;

	if (!modes_userfaultfd_permitted())
		SKIP("the kernel refuses userfaultfd to this user");
	register_with(UFFD_UNATTENDED, (struct span){ self->from.start + 3 * half, half });
	expect_moved(self->from, self->to, 1);
}

TEST_F(units, all_are_copied_while_a_handler_may_split_one)
{
	ASSERT_TRUE(owners_try_lock_mappings());
	expect_moved(self->from, self->to, UNITS);
}

/* A prepare handler that is older than Fallow's runs while that holds every lock. */
TEST(claim_holds_against_a_forking_thread)
{
	bool was_claimed_twice;

	ASSERT_TRUE(owners_try_lock_mappings());
	critical_holds_all_locks = true;
	was_claimed_twice = owners_try_lock_mappings();
	critical_holds_all_locks = false;
	EXPECT_FALSE(was_claimed_twice);
}

/* Were it to grow into the hole, the kernel would fault there and wait for a handler. */
TEST_F(units, locked_one_before_a_hole_is_copied_without_a_fault)
{
	const struct span unit = { self->from.start, geometry_unit() };

	ASSERT_EQ(0, sys_unmap((struct span){ span_end(unit), geometry_page() }));
	if (!modes_faults_permitted())
		SKIP("this user may not handle kernel faults");
	register_with(UFFD_ALL_FAULTS, unit);
	ASSERT_EQ(0, mlock(unit.start, unit.size));
	EXPECT_EQ(0, remap_contents(unit, self->to).size);
	EXPECT_TRUE(pattern_holds(self->to, unit.size, 1));
}

TEST_HARNESS_MAIN
