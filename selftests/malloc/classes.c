/* SPDX-License-Identifier: MIT */
/* The arithmetic of size classes, over every size. */
#include "malloc/class.h"
#include "selftests/harness/harness.h"

TEST(every_size_gets_the_smallest_class_that_holds_it)
{
	EXPECT_EQ(CLASS_FIRST, class_of(0));
	EXPECT_EQ(CLASS_END - 1, class_of(CLASS_SIZE_MAX));
	EXPECT_EQ(CLASS_SLAB_END - 1, class_of(CLASS_SLAB_MAX));
	for (size_t size = 1; size <= CLASS_SIZE_MAX; size++) {
		size_t class = class_of(size);

		ASSERT_GE(class_size(class), size);
		ASSERT_LT(class_size(class) - size,
			  size_max(BLOCK_ALIGNMENT, size / CLASS_STEPS + 1));
		ASSERT_TRUE(class == CLASS_FIRST || class_size(class - 1) < size);
	}
}

TEST(multiplying_finds_exactly_the_multiples_of_the_stride)
{
	for (size_t class = CLASS_FIRST; class < CLASS_END; class ++) {
		uintptr_t top = (uintptr_t)1 << 52;

		for (uintptr_t address = top - 2 * REGION_GRAIN; address < top; address++)
			ASSERT_EQ(address % class_stride(class) == 0,
				  class_is_multiple((void *)address, class_reciprocal(class)));
	}
}

TEST_HARNESS_MAIN
