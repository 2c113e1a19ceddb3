/* SPDX-License-Identifier: MIT */
/* Lets in whom the kernel would, were it not for Yama, and errs towards refusal. */
#include "dump/admit.h"

#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/proc.h"
#include "base/seccomp.h"
#include "base/sys.h"

/*
 * Scope 1 only keeps a user's programs apart, where higher ones are the administrator's refusal.
 * In a user namespace, all the users outside it look alike. A filter may arrive during the reading.
 */
bool admit_is_open(void)
{
	char map[64];
	uint64_t scope;

	return !seccomp_is_active() &&
	       proc_read_number("/proc/sys/kernel/yama/ptrace_scope", "", &scope) && scope == 1 &&
	       sys_read_text("/proc/thread-self/uid_map", map, sizeof(map)) >= 0 &&
	       strstr(map, " 4294967295\n") && !seccomp_is_active();
}

static bool admit_finds_capabilities(pid_t thread)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, thread };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return sys_call(SYS_capget, &header, sets) || sets[0].permitted || sets[1].permitted;
}

/* A sandbox can share a user's id and network. */
static bool admit_shares_namespace(pid_t asker, const char *kind)
{
	struct stat own, its;
	char path[48];

	(void)snprintf(path, sizeof(path), "/proc/thread-self/ns/%s", kind);
	if (stat(path, &own))
		return errno == ENOENT;
	(void)snprintf(path, sizeof(path), "/proc/%d/ns/%s", (int)asker, kind);
	return !stat(path, &its) && own.st_dev == its.st_dev && own.st_ino == its.st_ino;
}

/* Only a process that has nothing which the asker lacks. Root can read any for itself. */
bool admit(int connection)
{
	socklen_t size = sizeof(struct ucred);
	struct ucred peer;
	uid_t users[3];
	gid_t groups[3];

	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) || !peer.pid ||
	    getresuid(&users[0], &users[1], &users[2]) ||
	    getresgid(&groups[0], &groups[1], &groups[2]))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(users); i++) {
		if (users[i] != peer.uid || groups[i] != peer.gid)
			return false;
	}
	return prctl(PR_GET_DUMPABLE) == 1 && !admit_finds_capabilities(gettid()) &&
	       !admit_finds_capabilities(getpid()) && admit_shares_namespace(peer.pid, "user") &&
	       admit_shares_namespace(peer.pid, "pid") && admit_is_open();
}
