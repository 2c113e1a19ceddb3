/* SPDX-License-Identifier: MIT */
/* The calls that act on one thread alone, or that the kernel refuses to a process with several. */
#include "preload/classify.h"

#include <linux/keyctl.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

/* From Linux 6.8, and the same on every architecture. */
#ifndef SYS_lsm_set_self_attr
#define SYS_lsm_set_self_attr 460
#endif

static enum privilege_change classify_prctl(const long arguments[SYS_ARGUMENTS_MAX])
{
	switch ((int)arguments[0]) {
	case PR_CAP_AMBIENT:
		return (int)arguments[1] == PR_CAP_AMBIENT_IS_SET ? PRIVILEGE_UNCHANGED :
								    PRIVILEGE_CREDENTIALS;
	case PR_CAPBSET_DROP:
	case PR_SET_KEEPCAPS:
	case PR_SET_SECUREBITS:
		return PRIVILEGE_CREDENTIALS;
	case PR_SET_NO_NEW_PRIVS:
		return PRIVILEGE_NO_NEW_PRIVS;
	case PR_SET_TSC:
		/* Reading the exact clock would then fault, as it does under a strict filter. */
		return (int)arguments[1] == PR_TSC_SIGSEGV ? PRIVILEGE_FILTER : PRIVILEGE_UNCHANGED;
	case PR_SET_SECCOMP:
		return (int)arguments[1] == SECCOMP_MODE_STRICT || arguments[2] ?
			       PRIVILEGE_FILTER :
			       PRIVILEGE_UNCHANGED;
	default:
		return PRIVILEGE_UNCHANGED;
	}
}

/* Libraries probe for seccomp with calls that cannot succeed. Those change nothing. */
static enum privilege_change classify_seccomp(const long arguments[SYS_ARGUMENTS_MAX])
{
	const unsigned int operation = (unsigned int)arguments[0];

	if ((operation == SECCOMP_SET_MODE_STRICT && !(unsigned int)arguments[1]) ||
	    (operation == SECCOMP_SET_MODE_FILTER && arguments[2]))
		return PRIVILEGE_FILTER;
	return PRIVILEGE_UNCHANGED;
}

enum privilege_change classify_call(long number, const long arguments[SYS_ARGUMENTS_MAX])
{
	switch (number) {
	case SYS_setns:
		/* The kernel refuses a mount namespace to a thread that shares its root with another. */
		return !(int)arguments[1] || (arguments[1] & CLONE_NEWNS) ?
			       PRIVILEGE_NEEDS_ABSENCE :
			       PRIVILEGE_NAMESPACES;
	case SYS_unshare:
		return PRIVILEGE_NAMESPACES;
	case SYS_capset:
	case SYS_lsm_set_self_attr:
	case SYS_setfsgid:
	case SYS_setfsuid:
	case SYS_setgid:
	case SYS_setgroups:
	case SYS_setregid:
	case SYS_setresgid:
	case SYS_setresuid:
	case SYS_setreuid:
	case SYS_setuid:
		return PRIVILEGE_CREDENTIALS;
	case SYS_keyctl:
		return (int)arguments[0] == KEYCTL_JOIN_SESSION_KEYRING ? PRIVILEGE_CREDENTIALS :
									  PRIVILEGE_UNCHANGED;
	case SYS_landlock_restrict_self:
		return PRIVILEGE_LANDLOCK;
	case SYS_prctl:
		return classify_prctl(arguments);
	case SYS_seccomp:
		return classify_seccomp(arguments);
	default:
		return PRIVILEGE_UNCHANGED;
	}
}

bool classify_is_refused_as_busy(long number, const long arguments[SYS_ARGUMENTS_MAX], int error)
{
	if (error != EBUSY)
		return false;
	/* The supervisor has files of /proc and of cgroups open. */
	return number == SYS_umount2 ||
	       (number == SYS_ioctl && (unsigned int)arguments[1] == UFFDIO_REGISTER);
}

bool classify_limits_mappings(long number, const long arguments[SYS_ARGUMENTS_MAX])
{
	const long *resource = number == SYS_prlimit64 ? &arguments[1] : &arguments[0];

	return (number == SYS_setrlimit || number == SYS_prlimit64) && resource[1] &&
	       ((int)resource[0] == RLIMIT_AS || (int)resource[0] == RLIMIT_DATA);
}
