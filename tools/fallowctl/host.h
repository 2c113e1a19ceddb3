/* SPDX-License-Identifier: MIT */
/* The facts about this machine and this user that decide what Fallow can do. */
#ifndef FALLOWCTL_HOST_H
#define FALLOWCTL_HOST_H

#include <stdbool.h>
#include <sys/utsname.h>

#include "base/kernel/thp.h"
#include "uffd/mode.h"

enum host_device {
	HOST_DEVICE_ABSENT,
	HOST_DEVICE_DENIED,
	HOST_DEVICE_USABLE,
};

struct host {
	struct mode_outlook probe;
	/* What FALLOW_PAGER asks for, in lower case. */
	const char *requested_mode;
	struct utsname system;
	/* How many this process may run on. */
	int cpus;
	/* vm.unprivileged_userfaultfd; -1 if the kernel has none. */
	int uffd_sysctl;
	enum host_device uffd_device;
	bool cap_sys_ptrace;
	/* In a user namespace other than the first, capabilities do not count for userfaultfd. */
	bool user_namespace;
	struct thp_setting thp;
	/* By PR_SET_THP_DISABLE, which is inherited. */
	bool thp_disabled;
	char *preload;
	/* Why @preload cannot be preloaded; else NULL. */
	const char *preload_obstacle;
};

/* The caller frees @host->preload. */
void host_examine(struct host *host);

#endif
