/* SPDX-License-Identifier: MIT */
/*
 * The wrappers of the C library's functions that both preloads export. The setuid() family needs
 * none here: the C library makes those calls on every thread, Fallow's included.
 */
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/futex.h>
#include <linux/ioctl.h>
#include <linux/keyctl.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include "base/kernel/sys.h"
#include "base/threads/atomic.h"
#include "cold/forking.h"
#include "cold/gate.h"
#include "cold/host.h"
#include "preload/rebind.h"
#include "preload/wrapper.h"
#include "profile/mirror.h"
#include "region/reclaim.h"
#include "region/taint.h"
#include "service/privilege.h"

REBIND_WRAPPERS("capset", "ioctl", "madvise", "prctl", "prlimit", "prlimit64", "setfsgid",
		"setfsuid", "setns", "setrlimit", "setrlimit64", "syscall", "umount", "umount2",
		"unshare", "vmsplice");

#define CLONE3_SIZE_LEAST 64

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

/* Finds the calls that act on one thread alone, or that the kernel refuses to a process with several. */
static enum privilege_change classify_call(long number, const long arguments[SYS_ARGUMENTS_MAX])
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

/* Whether the call may have failed with @error because Fallow's threads hold a file or a range. */
static bool classify_is_refused_as_busy(long number, const long arguments[SYS_ARGUMENTS_MAX],
					int error)
{
	if (error != EBUSY)
		return false;
	/* The supervisor has files of /proc and of cgroups open. */
	return number == SYS_umount2 ||
	       (number == SYS_ioctl && (unsigned int)arguments[1] == UFFDIO_REGISTER);
}

/* Whether the call sets a limit on mapped memory, resident or not. */
static bool classify_limits_mappings(long number, const long arguments[SYS_ARGUMENTS_MAX])
{
	const long *resource = number == SYS_prlimit64 ? &arguments[1] : &arguments[0];

	return (number == SYS_setrlimit || number == SYS_prlimit64) && resource[1] &&
	       ((int)resource[0] == RLIMIT_AS || (int)resource[0] == RLIMIT_DATA);
}

/* The word for which the kernel would not wait in a futex call, or NULL. */
static const void *classify_futex(const long arguments[SYS_ARGUMENTS_MAX])
{
	switch ((int)arguments[1] & FUTEX_CMD_MASK) {
	case FUTEX_LOCK_PI:
	case FUTEX_LOCK_PI2:
	case FUTEX_TRYLOCK_PI:
	case FUTEX_UNLOCK_PI:
		return (void *)arguments[0];
	case FUTEX_WAKE_OP:
	case FUTEX_WAIT_REQUEUE_PI:
	case FUTEX_CMP_REQUEUE_PI:
		return (void *)arguments[4];
	default:
		return NULL;
	}
}

/* The flags of a call that makes a child. For any other call they are those of a thread. */
static unsigned long classify_clone(long number, const long arguments[SYS_ARGUMENTS_MAX])
{
#ifdef SYS_fork
	if (number == SYS_fork)
		return 0;
#endif
	/* Programs look for clone3() by giving it no arguments, or bad ones. */
	if (number == SYS_clone3 && (size_t)arguments[1] >= CLONE3_SIZE_LEAST &&
	    !sys_call(SYS_madvise, arguments[0] & -getpagesize(), 1L, MADV_POPULATE_READ))
		return *(const unsigned long *)arguments[0];
	return number == SYS_clone ? (unsigned long)arguments[0] : CLONE_VM;
}

/* Which argument of the system call has the address of the child's id. */
#ifdef __x86_64__
#define CLONE_CHILD_WORD 3
#else
#define CLONE_CHILD_WORD 4
#endif

static bool classify_drops_pages(long number, const long *arguments)
{
	const int advice = (int)arguments[2];

	return number == SYS_mmap || number == SYS_munmap ||
	       (number == SYS_madvise &&
		(advice == MADV_DONTNEED || advice == MADV_DONTNEED_LOCKED));
}

/* Makes @call in a way that suits cold pages. */
static long wrapper_call_beside_cold(struct wrapped_call *call, long number, const long *arguments)
{
	const unsigned long flags = classify_clone(number, arguments);
	long result;

	if (number == SYS_madvise && fallow_cold_heeds((int)arguments[2]))
		return sys_to_errno(fallow_cold_madvise((void *)arguments[0], (size_t)arguments[1],
							(int)arguments[2]));
	if (classify_drops_pages(number, arguments)) {
		fallow_cold_enter_gate();
		result = wrapper_call(call);
		fallow_cold_leave_gate();
		return result;
	}
	if (number == SYS_mremap)
		return sys_to_errno(fallow_cold_mremap(
			(struct span){ (char *)arguments[0], (size_t)arguments[1] },
			(size_t)arguments[2], (int)arguments[3], (void *)arguments[4]));
	if (number == SYS_futex && classify_futex(arguments))
		return fallow_cold_call_with_word(classify_futex(arguments), wrapper_call, call);
	if (number == SYS_wait4 || number == SYS_waitid)
		fallow_cold_note_wait((int)arguments[number == SYS_wait4 ? 2 : 3]);
	if (number == SYS_clone && (flags & (CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID)))
		fallow_cold_pin(
			(struct span){ (char *)arguments[CLONE_CHILD_WORD], sizeof(pid_t) });
	if (flags & CLONE_VM)
		return wrapper_call(call);
	fallow_cold_begin_raw_fork(flags, NULL);
	result = wrapper_call(call);
	fallow_cold_end_raw_fork(!result);
	return result;
}

/* @arguments are those of the system call @number, which @call ends in. */
static long wrapper_run(struct wrapped_call *call, long number, const long *arguments)
{
	const enum privilege_change change = classify_call(number, arguments);
	long result;

	call->number = number;
	call->arguments = arguments;
	/* The cold service could not repeat these two to the same effect. */
	if (unlikely(change == PRIVILEGE_CREDENTIALS) && number != SYS_keyctl &&
	    number != SYS_lsm_set_self_attr)
		return fallow_cold_change_credentials(number, arguments, wrapper_call, call);
	if (unlikely(change != PRIVILEGE_UNCHANGED))
		return fallow_privilege_change(change, wrapper_call, call);
	if (number == SYS_vmsplice)
		fallow_taint_note_splice();
	if (number == SYS_exit_group)
		fallow_mirror_note_exit();
	if (number == SYS_execve || number == SYS_execveat) {
		const bool has_retired = fallow_mirror_begin_exec();

		result = wrapper_call(call);
		fallow_mirror_end_exec(has_retired);
		return result;
	}
	result = unlikely(fallow_cold_is_wanted()) ?
			 wrapper_call_beside_cold(call, number, arguments) :
			 wrapper_call(call);
	if (!result && classify_limits_mappings(number, arguments))
		fallow_reclaim_under_limit();
	if (unlikely(result < 0) && classify_is_refused_as_busy(number, arguments, errno))
		return fallow_privilege_change(PRIVILEGE_NEEDS_ABSENCE, wrapper_call, call);
	return result;
}

/* The body of a function that ends in the system call @number, and returns a @type. */
#define WRAP_AS(type, number, symbol, ...)                                         \
	static struct wrapper wrapper = { .name = #symbol };                       \
	struct wrapped_call call = { .function = wrapper_next(&wrapper),           \
				     .returns_long = sizeof(type) == sizeof(long), \
				     .words = { __VA_ARGS__ } };                   \
                                                                                   \
	return (type)wrapper_run(&call, number, call.words)

/* The head of such a function. Its name in C is another, since the C libraries' prototypes differ. */
#define WRAPPER(type, name, ...)                                     \
	EXPORT_WEAK type wrapped_##name(__VA_ARGS__) __asm__(#name); \
	type wrapped_##name(__VA_ARGS__)

#define WRAP(function, ...) WRAP_AS(int, SYS_##function, function, __VA_ARGS__)

WRAPPER(int, unshare, int flags)
{
	WRAP(unshare, flags);
}

WRAPPER(int, setns, int fd, int kind)
{
	WRAP(setns, fd, kind);
}

WRAPPER(int, umount2, const char *path, int flags)
{
	WRAP(umount2, (long)path, flags);
}

WRAPPER(int, umount, const char *path)
{
	WRAP_AS(int, SYS_umount2, umount, (long)path);
}

WRAPPER(ssize_t, vmsplice, int pipe, const struct iovec *parts, size_t count, unsigned int flags)
{
	WRAP_AS(ssize_t, SYS_vmsplice, vmsplice, pipe, (long)parts, (long)count, flags);
}

WRAPPER(int, setrlimit, int resource, const struct rlimit *limit)
{
	WRAP(setrlimit, resource, (long)limit);
}

WRAPPER(int, setrlimit64, int resource, const struct rlimit *limit)
{
	WRAP_AS(int, SYS_setrlimit, setrlimit64, resource, (long)limit);
}

WRAPPER(int, prlimit, pid_t process, int resource, const struct rlimit *limit, struct rlimit *old)
{
	WRAP_AS(int, SYS_prlimit64, prlimit, process, resource, (long)limit, (long)old);
}

WRAPPER(int, prlimit64, pid_t process, int resource, const struct rlimit *limit, struct rlimit *old)
{
	WRAP(prlimit64, process, resource, (long)limit, (long)old);
}

WRAPPER(int, capset, cap_user_header_t header, cap_user_data_t data)
{
	WRAP(capset, (long)header, (long)data);
}

WRAPPER(int, setfsuid, uid_t user)
{
	WRAP(setfsuid, user);
}

WRAPPER(int, setfsgid, gid_t group)
{
	WRAP(setfsgid, group);
}

WRAPPER(int, madvise, void *start, size_t size, int advice)
{
	WRAP(madvise, (long)start, (long)size, advice);
}

WRAPPER(int, prctl, int option, ...)
{
	long words[4];
	va_list values;

	va_start(values, option);
	wrapper_take_words(words, ARRAY_SIZE(words), values);
	va_end(values);
	WRAP(prctl, option, words[0], words[1], words[2], words[3]);
}

WRAPPER(int, ioctl, int fd, unsigned long request, ...)
{
	va_list values;
	long argument;

	va_start(values, request);
	wrapper_take_words(&argument, 1, values);
	va_end(values);
	WRAP(ioctl, fd, (long)request, argument);
}

WRAPPER(long, syscall, long number, ...)
{
	static struct wrapper wrapper = { .name = "syscall" };
	struct wrapped_call call = { .function = wrapper_next(&wrapper),
				     .returns_long = true,
				     .words = { number } };
	va_list values;

	va_start(values, number);
	wrapper_take_words(&call.words[1], SYS_ARGUMENTS_MAX, values);
	va_end(values);
	return wrapper_run(&call, number, &call.words[1]);
}
