/* SPDX-License-Identifier: MIT */
/* Giving up root or capabilities restores nothing, turns nothing off, and leaves the cold service none. */
#include <grp.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "selftests/cold/support/chill.h"
#include "selftests/harness/spawn.h"

static char *block;

FIXTURE(dropping){};
FIXTURE_STORES(dropping);

FIXTURE_SETUP(dropping)
{
	block = chill_block(1);
}

static void expect_helpers_to_match(const char *label, int base)
{
	pid_t helpers[PROCESS_HELPERS_MAX];

	for (size_t count = process_helpers(helpers); count--;)
		EXPECT_EQ(process_thread_status(gettid(), label, base),
			  process_thread_status(helpers[count], label, base));
}

static void expect_cold_pages_to_work(void)
{
	EXPECT_EQ(0, process_resident_in(block, CHILL_SIZE));
	expect_helpers_to_match("Uid:", 10);
	expect_helpers_to_match("CapPrm:", 16);
	expect_helpers_to_match("CapBnd:", 16);
	EXPECT_TRUE(pattern_holds(chill_block(2), CHILL_SIZE, 2));
}

static void work_as_worker(void)
{
	expect_cold_pages_to_work();
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
}

static void expect_it_of_workers_too(void)
{
	expect_cold_pages_to_work();
	EXPECT_EQ(0, spawn_fork(work_as_worker));
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
}

static void need_device(void)
{
	if (access("/dev/userfaultfd", R_OK | W_OK))
		SKIP("there is no /dev/userfaultfd");
}

TEST_F(dropping, root)
{
	need_device();
	ASSERT_EQ(0, setgid(HARNESS_NOBODY));
	ASSERT_EQ(0, setuid(HARNESS_NOBODY));
	expect_it_of_workers_too();
}

TEST_F(dropping, capabilities)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, gettid() };
	struct __user_cap_data_struct none[2] = { 0 };

	need_device();
	ASSERT_EQ(0, prctl(PR_CAPBSET_DROP, CAP_NET_RAW, 0, 0, 0));
	ASSERT_EQ(0, prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0));
	ASSERT_EQ(0, setuid(HARNESS_NOBODY));
	ASSERT_EQ(0, syscall(SYS_capset, &header, none));
	expect_it_of_workers_too();
}

static void drop_as_worker(void)
{
	ASSERT_EQ(0, setuid(HARNESS_NOBODY));
	work_as_worker();
}

TEST_F(dropping, in_a_worker)
{
	EXPECT_EQ(0, spawn_fork(drop_as_worker));
}

/* The C library has every thread make the call, the cold service too. */
TEST_F(dropping, groups_from_a_cold_list)
{
	gid_t *const list = (gid_t *)chill_warm_block(2);
	gid_t found;

	*list = HARNESS_NOBODY;
	chill((char *)list);
	ASSERT_EQ(0, setgroups(1, list));
	ASSERT_EQ(1, getgroups(1, &found));
	EXPECT_EQ(HARNESS_NOBODY, found);
	EXPECT_EQ(0, process_resident_in(block, CHILL_SIZE));
}

static void expect_block_still_cold(void)
{
	if (process_resident_in(block, CHILL_SIZE) || !pattern_holds(block, CHILL_SIZE, 1))
		_exit(1);
}

SUBPROGRAM(leave_by_pthread_exit)
{
	block = chill_block(1);
	ASSERT_EQ(0, atexit(expect_block_still_cold));
	pthread_exit(NULL);
}

TEST_WITH(last_thread_leaves_with_nothing_restored, CHILL_OPTIONS(ON_DEMAND))
{
	EXPECT_EQ(0, spawn_run(&(struct spawn){ .subprogram = "leave_by_pthread_exit" }));
}

TEST_HARNESS_MAIN
