// SPDX-License-Identifier: MIT
/* The pager's zeros never land on pages that the keeper has taken. */
#include <stdlib.h>

#include "base/kernel/geometry.h"
#include "selftests/cold/support/chill.h"
#include "uffd/handler.h"

/* The program overtakes a fill, which goes on only after a trim. */
TEST_WITH(late_fill_harms_nothing, CHILL_OPTIONS(ON_DEMAND))
{
	static const struct page_source zeros;
	static struct handler handler;
	struct attachment range = { .source = &zeros, .target = TARGET_ANYWHERE };
	struct stage stage = { 0 };

	chill_start();
	range.span = (struct span){ fallow_aligned_alloc(geometry_unit(), geometry_unit()),
				    geometry_unit() };
	heap_settle_pager();
	ASSERT_EQ(0, handler_start(&handler, false));
	ASSERT_EQ(0, handler_attach(&handler, &range));
	pattern_fill(range.span.start, range.span.size, 1);
	uffd_unregister(&handler.uffd, range.span);

	chill_trim();
	handler_supply_ahead(&handler, &stage, &range);
	EXPECT_TRUE(pattern_holds(range.span.start, range.span.size, 1));

	handler_detach(&handler, range.span);
	chill_all_but(0, range.span.start, range.span.size);
}

TEST_HARNESS_MAIN
