// SPDX-License-Identifier: MIT
/*
 * The C library's functions that Fallow must hear of, as both preloads export them. Its setuid()
 * family needs no wrapper: it makes the call on every thread, and Fallow's have the caller's privileges.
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

/* A preload that comes after the C library has no next definer, and is called only through its handle. */
static wrapped_function *wrapper_next(struct wrapper *wrapper)
{
	void *next = relaxed_load(&wrapper->next);

	if (likely(next))
		return next;
	next = exports_address(exports_next_definer(exports_object_at(wrapper), wrapper->name),
			       wrapper->name);
	if (!next)
		next = exports_address(exports_libc(), wrapper->name);
	relaxed_store(&wrapper->next, next);
	return next;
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
	const enum standing_change change = classify_call(number, arguments);
	long result;

	if (unlikely(change != STANDING_UNCHANGED))
		return fallow_standing_change(change, wrapper_call, call);
	if (number == SYS_madvise && fallow_cold_heeds((int)arguments[2]))
		return wrapper_advise(arguments);
	if (number == SYS_vmsplice)
		fallow_witness_note_splice();
	result = wrapper_call(call);
	if (!result && classify_limits_mappings(number, arguments))
		fallow_reclaim_under_limit();
	if (unlikely(result < 0) && classify_is_refused_as_busy(number, arguments, errno))
		return fallow_standing_change(STANDING_IN_THE_WAY, wrapper_call, call);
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

/* Callers pass fewer than there may be, and the rest are whatever the registers hold. */
static void wrapper_take_words(long *words, size_t count, va_list values)
{
	for (size_t i = 0; i < count; i++)
		words[i] = va_arg(values, long);
}

EXPORT int unshare(int flags)
{
	WRAP(unshare, flags);
}

EXPORT int setns(int descriptor, int kind)
{
	WRAP(setns, descriptor, kind);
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

EXPORT int ioctl(int descriptor, unsigned long request, ...)
{
	va_list values;
	long argument;

	va_start(values, request);
	wrapper_take_words(&argument, 1, values);
	va_end(values);
	WRAP(ioctl, descriptor, (long)request, argument);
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
 * Once a process has had a second thread, the C library's fork() takes a lock. A signal's handler that
 * forked meanwhile would wait for it, in a host that knows of only one thread.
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
