// SPDX-License-Identifier: MIT
/* The doctor's advice fits hosts other than the one that the tests run on. */
#include <errno.h>
#include <string.h>

#include "selftests/harness/harness.h"
#include "tools/fallowctl/inspect/advice.h"

FIXTURE(advice)
{
	struct host host;
};

/* An ordinary user on a recent kernel. */
FIXTURE_SETUP(advice)
{
	self->host = (struct host){
		.probe = { .mode = FALLOW_PAGER_UFFD,
			   .huge_page_size = 2 << 20,
			   .can_move = true,
			   .faults_error = EPERM },
		.requested_mode = "auto",
		.cpus = 2,
		.uffd_device = HOST_DEVICE_DENIED,
		.thp.word = "madvise",
	};
}

static void grant_uffd(struct host *host)
{
	host->probe.faults_error = 0;
	host->cap_sys_ptrace = true;
}

static void refuse_moves(struct host *host, int error)
{
	host->probe.mode = FALLOW_PAGER_THREAD;
	host->probe.can_move = false;
	host->probe.uffd_error = error;
}

static void expect_only(const struct host *host, const char *pattern)
{
	struct advice advice = advice_for(host);

	ASSERT_EQ(1, advice.count);
	EXPECT_MATCH(pattern, advice.items[0]);
}

TEST_F(advice, best_host_gets_none)
{
	grant_uffd(&self->host);
	EXPECT_EQ(0, advice_for(&self->host).count);
}

TEST_F(advice, ordinary_user_gets_the_narrowest_grant_first)
{
	struct advice advice = advice_for(&self->host);

	ASSERT_EQ(3, advice.count);
	EXPECT_MATCH("*access to /dev/userfaultfd*", advice.items[0]);
	EXPECT_MATCH("*grant CAP_SYS_PTRACE*", advice.items[1]);
	EXPECT_MATCH("*vm.unprivileged_userfaultfd=1*", advice.items[2]);
}

TEST_F(advice, capability_in_a_user_namespace_does_not_count)
{
	struct advice advice;

	self->host.cap_sys_ptrace = true;
	self->host.user_namespace = true;
	self->host.uffd_device = HOST_DEVICE_ABSENT;
	advice = advice_for(&self->host);
	ASSERT_EQ(3, advice.count);
	EXPECT_MATCH("*--device /dev/userfaultfd*", advice.items[0]);
	EXPECT_MATCH("*outside this user namespace*", advice.items[1]);
}

TEST_F(advice, old_kernel_lacks_move)
{
	refuse_moves(&self->host, EINVAL);
	expect_only(&self->host, "*Linux 6.8*UFFDIO_MOVE*");
}

TEST_F(advice, no_privilege_helps_a_kernel_without_userfaultfd)
{
	refuse_moves(&self->host, ENOSYS);
	expect_only(&self->host, "*CONFIG_USERFAULTFD*");
}

TEST_F(advice, refusal_despite_privilege_points_to_security_modules)
{
	self->host.uffd_sysctl = 1;
	expect_only(&self->host, "*SELinux or AppArmor*");
}

TEST_F(advice, filter_needs_the_setting_and_then_a_rule)
{
	self->host.cap_sys_ptrace = true;
	self->host.probe.seccomp = true;
	refuse_moves(&self->host, 0);
	expect_only(&self->host, "*set FALLOW_PAGER=uffd*");
	self->host.requested_mode = "uffd";
	self->host.probe.uffd_error = EPERM;
	expect_only(&self->host, "*SystemCallFilter=userfaultfd*");
}

TEST_F(advice, each_reason_for_small_pages_has_its_remedy)
{
	grant_uffd(&self->host);
	self->host.probe.huge_page_size = 0;
	expect_only(&self->host, "*unset FALLOW_HUGE_PAGES*");
	self->host.thp_disabled = true;
	expect_only(&self->host, "*PR_SET_THP_DISABLE*");
	memcpy(self->host.thp.word, "never", sizeof("never"));
	expect_only(&self->host, "*transparent_hugepage/enabled*");
	self->host.thp.is_per_size = true;
	expect_only(&self->host, "*transparent_hugepage/hugepages-[1-9]*kB/enabled*");
	self->host.thp.word[0] = '\0';
	expect_only(&self->host, "*CONFIG_TRANSPARENT_HUGEPAGE*");
}

TEST_HARNESS_MAIN
