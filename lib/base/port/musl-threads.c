/* SPDX-License-Identifier: MIT */
/* Counts threads on musl, which keeps its own count to itself. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/kernel/seccomp.h"
#include "base/kernel/syscall.h"
#include "base/port/port.h"

/* A directory has a link from its parent, one from itself, and one from each directory in it. */
#define OWN_LINKS 2

/* The kernel also counts threads that are on their way out, so the host never seems alone too soon. */
unsigned int port_count_threads(void)
{
	struct stat tasks;

	if (seccomp_has_tightened() ||
	    sys_call(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &tasks, 0))
		return 0;
	return (unsigned int)size_excess(tasks.st_nlink, OWN_LINKS);
}
