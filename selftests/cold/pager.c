// SPDX-License-Identifier: MIT
/* The pager's zeros never land on pages that the cold service has taken. */
#include <stdlib.h>

#include "base/kernel/geometry.h"
#include "selftests/cold/support/chill.h"
#include "uffd/zeros.h"

/* The program overtakes a fill, which goes on only after a trim. */
TEST_WITH(late_fill_harms_nothing, CHILL_OPTIONS(ON_DEMAND))
{
	static struct zeros zeros;
	struct staging staging = { 0 };
	struct owned_range *range;
	struct span unit = { .size = geometry_unit() };

	chill_start();
	unit.start = fallow_aligned_alloc(unit.size, unit.size);
	heap_settle_pager();
	ASSERT_EQ(0, zeros_start(&zeros, false));
	range = zeros_attach(&zeros, unit, TARGET_ANYWHERE);
	ASSERT_NE(NULL, range);
	pattern_fill(unit.start, unit.size, 1);
	uffd_unregister(&zeros.faults.uffd, unit);

	chill_trim();
	zeros_supply_ahead(&zeros, &staging, unit, TARGET_ANYWHERE);
	EXPECT_TRUE(pattern_holds(unit.start, unit.size, 1));

	zeros_detach(&zeros, range);
	chill_all_but(0, unit.start, unit.size);
}

TEST_HARNESS_MAIN
