/* SPDX-License-Identifier: MIT */
/* Gathers the facts for fallowctl doctor. */
#include "tools/fallowctl/inspect/host.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/settings.h"
#include "tools/fallowctl/cli/text.h"
#include "tools/fallowctl/launch/environment.h"

static int host_count_cpus(void)
{
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus))
		return (int)sysconf(_SC_NPROCESSORS_ONLN);
	return CPU_COUNT(&cpus);
}

static enum host_device host_try_device(void)
{
	int fd = open("/dev/userfaultfd", O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return errno == ENOENT ? HOST_DEVICE_ABSENT : HOST_DEVICE_DENIED;
	close(fd);
	return HOST_DEVICE_USABLE;
}

static void host_examine_privileges(struct host *host)
{
	char line[PATH_MAX];
	const char *text;

	text = text_find_line("/proc/sys/vm/unprivileged_userfaultfd", "", line);
	host->uffd_sysctl = text ? (int)strtol(text, NULL, 10) : -1;
	host->uffd_device = host_try_device();
	text = text_find_line("/proc/self/status", "CapEff:", line);
	host->cap_sys_ptrace = text && (strtoull(text, NULL, 16) >> CAP_SYS_PTRACE & 1);
	/* The initial namespace maps all 2^32 - 1 users. */
	text = text_find_line("/proc/self/uid_map", "", line);
	host->user_namespace =
		text ? !strstr(text, "4294967295") : !access("/proc/self/uid_map", F_OK);
}

void host_examine(struct host *host)
{
	*host = (struct host){ .probe = fallow_pager_probe() };
	host->requested_mode = fallow_settings_pager();
	uname(&host->system);
	host->cpus = host_count_cpus();
	host_examine_privileges(host);
	host->thp = fallow_thp_read(THP_DIRECTORY);
	host->thp_disabled = prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) == 1;
	host->cold_obstacle = fallow_cold_find_obstacle(NULL);
	host->preload = environment_locate_preload(PRELOAD_MALLOC);
	host->preload_obstacle = environment_preload_obstacle(host->preload);
}
