/* SPDX-License-Identifier: MIT */
/*
 * The wrappers of the C library's functions that both preloads export. The setuid() family needs
 * none: the C library makes those calls on every thread, Fallow's included.
 */
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>

#include "base/loader/exports.h"
#include "base/threads/atomic.h"
#include "base/threads/fork.h"
#include "preload/classify.h"
#include "preload/rebind.h"
#include "region/adoption.h"
#include "region/reclaim.h"
#include "region/witness.h"

#define EXPORT __attribute__((visibility("default")))

int capset(cap_user_header_t header, cap_user_data_t data);

REBIND_WRAPPERS("capset", "fork", "ioctl", "madvise", "prctl", "prlimit", "prlimit64", "setfsgid",
		"setfsuid", "setns", "setrlimit", "setrlimit64", "syscall", "umount", "umount2",
		"unshare", "vmsplice");

/* Every wrapped function takes up to seven words, and returns one in the same register. */
typedef long wrapped_function(long, long, long, long, long, long, long);

struct wrapper {
	const char *name;
	wrapped_function *_Atomic next;
};

struct wrapped_call {
	wrapped_function *function;
	bool returns_long;
	long words[SYS_ARGUMENTS_MAX + 1];
};

static wrapped_function *wrapper_next(struct wrapper *wrapper)
{
	if (unlikely(!relaxed_load(&wrapper->next)))
		relaxed_store(&wrapper->next,
			      (wrapped_function *)exports_next_address(wrapper, wrapper->name));
	return relaxed_load(&wrapper->next);
}

static long wrapper_call(void *data)
{
	const struct wrapped_call *call = data;
	const long *words = call->words;
	const long result = call->function(words[0], words[1], words[2], words[3], words[4],
					   words[5], words[6]);

	return call->returns_long ? result : (int)result;
}

static long wrapper_advise(const long *arguments)
{
	const long result =
		fallow_cold_madvise((void *)arguments[0], (size_t)arguments[1], (int)arguments[2]);

	if (result >= 0)
		return result;
	errno = (int)-result;
	return -1;
}

/* @arguments are those of the system call @number, which @call ends in. */
static long wrapper_run(struct wrapped_call *call, long number, const long *arguments)
{
	const enum privilege_change change = classify_call(number, arguments);
	long result;

	if (unlikely(change != PRIVILEGE_UNCHANGED))
		return fallow_standing_change(change, wrapper_call, call);
	if (number == SYS_madvise && fallow_cold_heeds((int)arguments[2]))
		return wrapper_advise(arguments);
	if (number == SYS_vmsplice)
		fallow_witness_note_splice();
	result = wrapper_call(call);
	if (!result && classify_limits_mappings(number, arguments))
		fallow_reclaim_under_limit();
	if (unlikely(result < 0) && classify_is_refused_as_busy(number, arguments, errno))
		return fallow_standing_change(PRIVILEGE_NEEDS_ABSENCE, wrapper_call, call);
	return result;
}

/* The body of a function that ends in the system call @number, and returns a @type. */
#define WRAP_AS(type, number, function, ...)                       \
	static struct wrapper wrapper = { .name = #function };     \
	struct wrapped_call call = { wrapper_next(&wrapper),       \
				     sizeof(type) == sizeof(long), \
				     { __VA_ARGS__ } };            \
                                                                   \
	return (type)wrapper_run(&call, number, call.words)

#define WRAP(function, ...) WRAP_AS(int, SYS_##function, function, __VA_ARGS__)

/* A caller may have passed fewer than @count. The rest are whatever the registers hold. */
static void wrapper_take_words(long *words, size_t count, va_list values)
{
	for (size_t i = 0; i < count; i++)
		words[i] = va_arg(values, long);
}

EXPORT int unshare(int flags)
{
	WRAP(unshare, flags);
}

EXPORT int setns(int fd, int kind)
{
	WRAP(setns, fd, kind);
}

EXPORT int umount2(const char *path, int flags)
{
	WRAP(umount2, (long)path, flags);
}

EXPORT int umount(const char *path)
{
	WRAP_AS(int, SYS_umount2, umount, (long)path);
}

EXPORT ssize_t vmsplice(int pipe, const struct iovec *parts, size_t count, unsigned int flags)
{
	WRAP_AS(ssize_t, SYS_vmsplice, vmsplice, pipe, (long)parts, (long)count, flags);
}

EXPORT int setrlimit(__rlimit_resource_t resource, const struct rlimit *limit)
{
	WRAP(setrlimit, resource, (long)limit);
}

EXPORT int setrlimit64(__rlimit_resource_t resource, const struct rlimit64 *limit)
{
	WRAP_AS(int, SYS_setrlimit, setrlimit64, resource, (long)limit);
}

EXPORT int prlimit(pid_t process, enum __rlimit_resource resource, const struct rlimit *limit,
		   struct rlimit *old)
{
	WRAP_AS(int, SYS_prlimit64, prlimit, process, resource, (long)limit, (long)old);
}

EXPORT int prlimit64(pid_t process, enum __rlimit_resource resource, const struct rlimit64 *limit,
		     struct rlimit64 *old)
{
	WRAP(prlimit64, process, resource, (long)limit, (long)old);
}

EXPORT int capset(cap_user_header_t header, cap_user_data_t data)
{
	WRAP(capset, (long)header, (long)data);
}

EXPORT int setfsuid(uid_t user)
{
	WRAP(setfsuid, user);
}

EXPORT int setfsgid(gid_t group)
{
	WRAP(setfsgid, group);
}

EXPORT int madvise(void *start, size_t size, int advice)
{
	WRAP(madvise, (long)start, (long)size, advice);
}

EXPORT int prctl(int option, ...)
{
	long words[4];
	va_list values;

	va_start(values, option);
	wrapper_take_words(words, ARRAY_SIZE(words), values);
	va_end(values);
	WRAP(prctl, option, words[0], words[1], words[2], words[3]);
}

EXPORT int ioctl(int fd, unsigned long request, ...)
{
	va_list values;
	long argument;

	va_start(values, request);
	wrapper_take_words(&argument, 1, values);
	va_end(values);
	WRAP(ioctl, fd, (long)request, argument);
}

EXPORT long syscall(long number, ...)
{
	static struct wrapper wrapper = { .name = "syscall" };
	struct wrapped_call call = { wrapper_next(&wrapper), true, { number } };
	va_list values;

	va_start(values, number);
	wrapper_take_words(&call.words[1], SYS_ARGUMENTS_MAX, values);
	va_end(values);
	return wrapper_run(&call, number, &call.words[1]);
}

/*
 * Once a process has had a second thread, the C library's fork() takes a lock. A signal handler that
 * forked again meanwhile would wait for it forever, so the nested call uses _Fork().
 */
EXPORT pid_t fork(void)
{
	static struct wrapper wrapper = { .name = "fork" };
	static THREAD_LOCAL bool is_forking;
	pid_t (*const next)(void) = (void *)wrapper_next(&wrapper);
	pid_t child;

	if (is_forking)
		return _Fork();
	if (__libc_single_threaded)
		return next();
	is_forking = true;
	child = fallow_fork_call(next);
	is_forking = false;
	return child;
}
