// SPDX-License-Identifier: MIT
/* Cold pages are off unless they are asked for and can be had, and then the cause is named once. */
#include <errno.h>
#include <unistd.h>

#include "base/kernel/inject.h"
#include "selftests/cold/support/chill.h"
#include "selftests/harness/filter.h"
#include "selftests/harness/spawn.h"

static void grow(void)
{
	heap_release(heap_grow(2 * HEAP_PAGER_GROWTH, 0));
}

static void expect_off(void)
{
	grow();
	EXPECT_TRUE(EVENTUALLY(fallow_cold_trim(0, NULL) == -EOPNOTSUPP));
	EXPECT_EQ(0, spawn_fork(grow));
	EXPECT_EQ(0, heap_stats().cold_probed_bytes);
}

TEST(off_by_default)
{
	expect_off();
}

static void skip_if_permitted(void)
{
	if (modes_faults_permitted())
		SKIP("this kernel gives every user a full userfaultfd");
}

TEST_WITH(ordinary_user_is_told_the_remedy, .env = { CONSTANTLY, "FALLOW_PAGER=uffd" },
	  .user = USER_ORDINARY, .before_exec = skip_if_permitted,
	  .message = "fallow: FALLOW_COLD is off: *vm.unprivileged_userfaultfd=1")
{
	expect_off();
}

TEST_WITH(pager_setting_is_named, .env = { CONSTANTLY, "FALLOW_PAGER=thread" },
	  .message = "fallow: FALLOW_COLD is off: *FALLOW_PAGER*")
{
	expect_off();
}

static void forbid_userfaultfd(void)
{
	filter_userfaultfd(FILTER_KILL);
}

TEST_WITH(filter_is_not_provoked, .env = { CONSTANTLY }, .before_exec = forbid_userfaultfd,
	  .message = "fallow: FALLOW_COLD is off: *seccomp*")
{
	expect_off();
}

TEST_WITH(directory_alone_is_mentioned, .env = { IN_A_FILE },
	  .message = "fallow: ignoring FALLOW_COLD_DIR: it needs FALLOW_COLD too")
{
	expect_off();
}

TEST_WITH(failure_to_set_up_is_named, CHILL_OPTIONS(CONSTANTLY),
	  .message = "fallow: FALLOW_COLD is off: *Too many open files*")
{
	fallow_inject(INJECT_UFFD_OPEN, 1, EMFILE);
	chill_restart();
	expect_off();
}

TEST_WITH(service_is_there_from_the_start, CHILL_OPTIONS(ON_DEMAND))
{
	EXPECT_EQ(0, fallow_cold_trim(0, NULL));
}

TEST_HARNESS_MAIN
