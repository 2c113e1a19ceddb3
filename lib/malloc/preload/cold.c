/* SPDX-License-Identifier: MIT */
/* The wrappers that let cold pages reach beyond malloc's memory, and stay through a fork or a change of user. */
#include <grp.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <threads.h>

#include "base/settings.h"
#include "cold/forking.h"
#include "cold/gate.h"
#include "cold/host.h"
#include "cold/service.h"
#include "preload/rebind.h"
#include "preload/wrapper.h"

/* In a mutex's kind, which is part of the C library's ABI. */
#define MUTEX_ROBUST 16
#define MUTEX_INHERITS_PRIORITY 32

REBIND_WRAPPERS("_Fork", "clone", "initgroups", "mmap", "mmap64", "mremap", "munmap",
		"pthread_create", "pthread_mutex_destroy", "pthread_mutex_init", "setegid",
		"seteuid", "setgid", "setgroups", "setregid", "setresgid", "setresuid", "setreuid",
		"setuid", "thrd_create", "wait3", "wait4", "waitid", "waitpid");

__attribute__((constructor)) static void cold_init(void)
{
	if (settings.cold != NEVER)
		fallow_cold_start();
}

/* The function that the wrapper @function stands in front of. */
#define NEXT(function)                                                 \
	({                                                             \
		static struct wrapper wrapper = { .name = #function }; \
                                                                       \
		WRAPPER_NEXT(function, &wrapper);                      \
	})

static int change_identity(struct span list, struct wrapped_call call)
{
	return (int)(fallow_cold_is_wanted() ?
			     fallow_cold_change_identity(list, wrapper_call, &call) :
			     wrapper_call(&call));
}

#define CALL_OF(name, ...) \
	((struct wrapped_call){ .function = (void *)NEXT(name), .words = { __VA_ARGS__ } })
#define CHANGE_IDENTITY(function, ...) \
	change_identity((struct span){ 0 }, CALL_OF(function, __VA_ARGS__))

EXPORT int setuid(uid_t user)
{
	return CHANGE_IDENTITY(setuid, user);
}

EXPORT int setgid(gid_t group)
{
	return CHANGE_IDENTITY(setgid, group);
}

EXPORT int seteuid(uid_t user)
{
	return CHANGE_IDENTITY(seteuid, user);
}

EXPORT int setegid(gid_t group)
{
	return CHANGE_IDENTITY(setegid, group);
}

EXPORT int setreuid(uid_t real, uid_t effective)
{
	return CHANGE_IDENTITY(setreuid, real, effective);
}

EXPORT int setregid(gid_t real, gid_t effective)
{
	return CHANGE_IDENTITY(setregid, real, effective);
}

EXPORT int setresuid(uid_t real, uid_t effective, uid_t saved)
{
	return CHANGE_IDENTITY(setresuid, real, effective, saved);
}

EXPORT int setresgid(gid_t real, gid_t effective, gid_t saved)
{
	return CHANGE_IDENTITY(setresgid, real, effective, saved);
}

/* It writes its list meanwhile. */
EXPORT int initgroups(const char *user, gid_t group)
{
	return CHANGE_IDENTITY(initgroups, (long)user, group);
}

EXPORT int setgroups(size_t count, const gid_t *list)
{
	return change_identity(
		(struct span){ (char *)list, size_min(count, NGROUPS_MAX) * sizeof(*list) },
		CALL_OF(setgroups, (long)count, (long)list));
}

EXPORT void *mmap(void *start, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *mapping;

	if (!fallow_cold_is_wanted())
		return NEXT(mmap)(start, size, protection, flags, fd, offset);
	if ((flags & (MAP_TYPE | MAP_ANONYMOUS)) == (MAP_PRIVATE | MAP_ANONYMOUS))
		fallow_cold_await_room(size);
	fallow_cold_enter_gate();
	mapping = NEXT(mmap)(start, size, protection, flags, fd, offset);
	fallow_cold_leave_gate();
	return mapping;
}

EXPORT int munmap(void *start, size_t size)
{
	int result;

	if (!fallow_cold_is_wanted())
		return NEXT(munmap)(start, size);
	fallow_cold_enter_gate();
	result = NEXT(munmap)(start, size);
	fallow_cold_leave_gate();
	return result;
}

EXPORT void *mmap64(void *start, size_t size, int protection, int flags, int fd, off64_t offset)
	__attribute__((alias("mmap")));

EXPORT void *mremap(void *start, size_t old_size, size_t size, int flags, ...)
{
	va_list values;
	long place;

	va_start(values, flags);
	wrapper_take_words(&place, 1, values);
	va_end(values);
	if (!fallow_cold_is_wanted())
		return NEXT(mremap)(start, old_size, size, flags, place);
	return (void *)sys_to_errno(fallow_cold_mremap(
		(struct span){ start, old_size }, size, flags,
		flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? (void *)place : NULL));
}

EXPORT pid_t wait4(pid_t child, int *status, int options, struct rusage *usage)
{
	if (child == -1)
		fallow_cold_note_wait(options);
	return NEXT(wait4)(child, status, options, usage);
}

EXPORT pid_t wait3(int *status, int options, struct rusage *usage)
{
	fallow_cold_note_wait(options);
	return NEXT(wait3)(status, options, usage);
}

EXPORT pid_t waitpid(pid_t child, int *status, int options)
{
	if (child == -1)
		fallow_cold_note_wait(options);
	return NEXT(waitpid)(child, status, options);
}

EXPORT int waitid(idtype_t kind, id_t id, siginfo_t *child, int options)
{
	if (kind == P_ALL)
		fallow_cold_note_wait(options);
	return NEXT(waitid)(kind, id, child, options);
}

static bool mutex_needs_pin(const pthread_mutex_t *mutex)
{
	const int kind = mutex->__data.__kind;

	return unlikely(kind > 0 && (kind & (MUTEX_ROBUST | MUTEX_INHERITS_PRIORITY))) &&
	       fallow_cold_is_wanted();
}

EXPORT int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes)
{
	const int error = NEXT(pthread_mutex_init)(mutex, attributes);

	if (!error && mutex_needs_pin(mutex))
		fallow_cold_pin(SPAN_OF(&mutex->__size));
	return error;
}

EXPORT int pthread_mutex_destroy(pthread_mutex_t *mutex)
{
	const bool is_pinned = mutex_needs_pin(mutex);
	const int error = NEXT(pthread_mutex_destroy)(mutex);

	if (!error && is_pinned)
		fallow_cold_unpin(SPAN_OF(&mutex->__size));
	return error;
}

/* What a new thread or child is to run. */
struct start {
	union {
		void *(*thread)(void *argument);
		int (*plain)(void *argument);
	};
	void *argument;
};

static struct start *start_copy(struct start start)
{
	struct start *copy = malloc(sizeof(*copy));

	if (copy)
		*copy = start;
	return copy;
}

static struct start start_thread(struct start *copy)
{
	const struct start start = *copy;

	free(copy);
	fallow_cold_pin_thread();
	return start;
}

static void *run_thread(void *copy)
{
	const struct start start = start_thread(copy);

	return start.thread(start.argument);
}

static int run_plain_thread(void *copy)
{
	const struct start start = start_thread(copy);

	return start.plain(start.argument);
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			  void *(*function)(void *), void *argument)
{
	struct start *copy;
	int error;

	if (!fallow_cold_is_wanted())
		return NEXT(pthread_create)(thread, attributes, function, argument);
	copy = start_copy((struct start){ .thread = function, argument });
	error = copy ? NEXT(pthread_create)(thread, attributes, run_thread, copy) : EAGAIN;
	if (error)
		free(copy);
	return error;
}

EXPORT int thrd_create(thrd_t *thread, thrd_start_t function, void *argument)
{
	struct start *copy;
	int result;

	if (!fallow_cold_is_wanted())
		return NEXT(thrd_create)(thread, function, argument);
	copy = start_copy((struct start){ .plain = function, argument });
	result = copy ? NEXT(thrd_create)(thread, run_plain_thread, copy) : thrd_nomem;
	if (result != thrd_success)
		free(copy);
	return result;
}

EXPORT pid_t _Fork(void)
{
	typeof(_Fork) *const next = NEXT(_Fork);
	pid_t child;

	if (!fallow_cold_is_wanted())
		return next();
	fallow_cold_begin_raw_fork(0, NULL);
	child = next();
	fallow_cold_end_raw_fork(!child);
	return child;
}

static int run_child(void *data)
{
	const struct start *start = data;

	fallow_cold_end_raw_fork(true);
	return start->plain(start->argument);
}

/* A child with TLS of its own could run none of Fallow's code, and so is made as by an inline call. */
EXPORT int clone(int (*function)(void *), void *stack, int flags, void *argument, ...)
{
	typeof(clone) *const next = NEXT(clone);
	struct start start = { .plain = function, argument };
	va_list values;
	long words[3];
	int child;

	va_start(values, argument);
	wrapper_take_words(words, ARRAY_SIZE(words), values);
	va_end(values);
	/* The kernel writes the word as the child starts and as it ends, and cannot wait for its page then. */
	if ((flags & (CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID)) && fallow_cold_is_wanted())
		fallow_cold_pin((struct span){ (char *)words[2], sizeof(pid_t) });
	if ((flags & (CLONE_VM | CLONE_SETTLS)) || !function || !stack || !fallow_cold_is_wanted())
		return next(function, stack, flags, argument, words[0], words[1], words[2]);
	fallow_cold_begin_raw_fork((unsigned int)flags, stack);
	child = next(run_child, stack, flags, &start, words[0], words[1], words[2]);
	fallow_cold_end_raw_fork(false);
	return child;
}
