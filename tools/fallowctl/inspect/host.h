/* SPDX-License-Identifier: MIT */
/* The facts about this machine and this user that decide what Fallow can do. */
#ifndef FALLOWCTL_INSPECT_HOST_H
#define FALLOWCTL_INSPECT_HOST_H

#include <stdbool.h>
#include <sys/utsname.h>

#include "base/kernel/thp.h"
#include "cold/obstacle.h"
#include "uffd/mode.h"

enum host_device {
	HOST_DEVICE_ABSENT,
	HOST_DEVICE_DENIED,
	HOST_DEVICE_USABLE,
};

struct host {
	struct mode_outlook probe;
	const char *requested_mode; /* what FALLOW_PAGER asks for, in lower case */
	struct utsname system;
	int cpus;	 /* how many this process may run on */
	int uffd_sysctl; /* vm.unprivileged_userfaultfd; -1 if the kernel has none */
	enum host_device uffd_device;
	bool cap_sys_ptrace;
	/* In a user namespace other than the first, capabilities do not count for userfaultfd. */
	bool user_namespace;
	struct thp_setting thp;
	bool thp_disabled; /* by PR_SET_THP_DISABLE, which is inherited */
	enum adoption_obstacle cold_obstacle;
	char *preload;
	const char *preload_obstacle; /* why @preload cannot be preloaded, or NULL */
};

/* The caller frees @host->preload. */
void host_examine(struct host *host);

#endif
