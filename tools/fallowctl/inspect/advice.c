/* SPDX-License-Identifier: MIT */
/* Turns the facts about a host into advice. */
#include "tools/fallowctl/inspect/advice.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/kernel/geometry.h"

static void advice_add(struct advice *advice, const char *item)
{
	assert(advice->count < ADVICE_MAX);
	advice->items[advice->count++] = item;
}

static bool advice_is_privileged(const struct host *host)
{
	return host->uffd_sysctl == 1 || host->uffd_device == HOST_DEVICE_USABLE ||
	       (host->cap_sys_ptrace && !host->user_namespace);
}

static void advice_on_seccomp(struct advice *advice, const struct host *host)
{
	if (host->probe.uffd_error)
		advice_add(advice,
			   "Allow the userfaultfd system call in the seccomp filter: "
			   "SystemCallFilter=userfaultfd in a systemd unit, or a profile that "
			   "lists it for a container.");
	else
		advice_add(advice,
			   "A seccomp filter may kill a process for asking, so Fallow has not "
			   "tried userfaultfd. If the filter allows that system call, set "
			   "FALLOW_PAGER=uffd; 'FALLOW_PAGER=uffd fallowctl doctor' tries it, "
			   "and dies of SIGSYS if the filter kills.");
}

static void advice_on_privilege(struct advice *advice, const struct host *host)
{
	if (host->uffd_device == HOST_DEVICE_DENIED)
		advice_add(
			advice,
			"For cold pages and faults mode, give this user read and write access to "
			"/dev/userfaultfd. That is the narrowest grant.");
	else
		advice_add(
			advice,
			"For cold pages and faults mode, make /dev/userfaultfd (Linux 6.1 and later) available "
			"to this user; a container needs --device /dev/userfaultfd. That is "
			"the narrowest grant.");
	if (host->user_namespace)
		advice_add(advice,
			   "Or run outside this user namespace with CAP_SYS_PTRACE, which does "
			   "not count inside one.");
	else
		advice_add(advice,
			   "Or grant CAP_SYS_PTRACE: AmbientCapabilities=CAP_SYS_PTRACE in a "
			   "systemd unit, --cap-add SYS_PTRACE for a container. It also lets the "
			   "program trace others.");
	if (host->uffd_sysctl == 0)
		advice_add(advice,
			   "Or allow every user: sysctl vm.unprivileged_userfaultfd=1. It is off "
			   "by default because stalling kernel faults helps some exploits.");
}

static void advice_on_mode(struct advice *advice, const struct host *host)
{
	const struct mode_outlook *probe = &host->probe;

	if (!strcmp(host->requested_mode, "thread") || !strcmp(host->requested_mode, "off")) {
		advice_add(advice, "Unset FALLOW_PAGER to let Fallow choose the best mode.");
		return;
	}
	if (probe->uffd_error == EINVAL || (probe->uffd_error == ENOSYS && !probe->seccomp)) {
		advice_add(advice,
			   "For uffd mode and cold pages, use Linux 6.8 or later, built with "
			   "CONFIG_USERFAULTFD. They need its UFFDIO_MOVE.");
	} else if (probe->seccomp && !probe->can_move) {
		advice_on_seccomp(advice, host);
	} else if (probe->faults_error && !probe->uffd_error && !advice_is_privileged(host)) {
		advice_on_privilege(advice, host);
	} else if (probe->faults_error || probe->uffd_error) {
		advice_add(advice, "This user should have userfaultfd and was still refused. "
				   "Look for a denial by SELinux or AppArmor in the kernel's log.");
	}
}

static const char *advice_on_size_setting(void)
{
	static char text[256];

	snprintf(text, sizeof(text),
		 "For huge pages, write 'madvise' to " THP_DIRECTORY "/hugepages-%zukB/enabled. "
		 "Only programs that ask for them are affected.",
		 geometry_huge_page() / KIB);
	return text;
}

static void advice_on_huge_pages(struct advice *advice, const struct host *host)
{
	if (host->probe.huge_page_size)
		return;
	if (!host->thp.word[0])
		advice_add(advice,
			   "For huge pages, use a kernel built with CONFIG_TRANSPARENT_HUGEPAGE.");
	else if (!strcmp(host->thp.word, "never") && host->thp.is_per_size)
		advice_add(advice, advice_on_size_setting());
	else if (!strcmp(host->thp.word, "never"))
		advice_add(advice,
			   "For huge pages, write 'madvise' to "
			   "/sys/kernel/mm/transparent_hugepage/enabled. Only programs that ask "
			   "for them are affected.");
	else if (host->thp_disabled)
		advice_add(advice, "For huge pages, start from a process that has not set "
				   "PR_SET_THP_DISABLE, which children inherit.");
	else
		advice_add(advice, "For huge pages, unset FALLOW_HUGE_PAGES.");
}

struct advice advice_for(const struct host *host)
{
	struct advice advice = { 0 };

	if (host->preload_obstacle)
		advice_add(&advice, "Install Fallow again, under a prefix without a colon: "
				    "libfallow-malloc.so must lie beside libfallow.so.");
	advice_on_mode(&advice, host);
	advice_on_huge_pages(&advice, host);
	if (host->cpus == 1 && host->probe.mode != FALLOW_PAGER_OFF)
		advice_add(&advice,
			   "Allow a second CPU. The pager works ahead of the program only while "
			   "a core is free.");
	return advice;
}
