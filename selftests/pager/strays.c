/* SPDX-License-Identifier: MIT */
/* A stray is a fault on a page that is registered, but in none of the attached ranges. */
#include <pthread.h>

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "selftests/harness/heap.h"
#include "uffd/zeros.h"

static struct span page;

static void *touch(void *unused)
{
	*(volatile char *)page.start = 1;
	return unused;
}

TEST(stray_is_not_released_while_a_unit_is_being_remapped)
{
	static struct zeros zeros;
	pthread_t toucher;

	if (!modes_faults_permitted())
		SKIP("this user may not handle kernel faults");
	ASSERT_EQ(0, zeros_start(&zeros, false));
	page.size = geometry_page();
	ASSERT_EQ(0, sys_map(&page, SYS_PLACE_ANYWHERE));
	ASSERT_EQ(0, uffd_register(&zeros.faults.uffd, page));

	ASSERT_TRUE(owners_try_lock_mappings());
	ASSERT_EQ(0, pthread_create(&toucher, NULL, touch, NULL));
	/* Once released, it would not fault again. */
	EXPECT_TRUE(EVENTUALLY(heap_stats().pager_faults > 2));
	owners_unlock_mappings();
	ASSERT_EQ(0, pthread_join(toucher, NULL));
	EXPECT_EQ(1, *page.start);
}

TEST_HARNESS_MAIN
