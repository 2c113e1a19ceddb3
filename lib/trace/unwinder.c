/* SPDX-License-Identifier: MIT */
/* Makes libunwind safe to call from inside malloc, in a host that knows nothing of it. */
#include "trace/unwinder.h"

#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/fork.h"
#include "base/library.h"
#include "base/sys.h"

/* Its header is packaged for one architecture at a time, and this much is the same on all. */
#ifdef __x86_64__
#define LIBUNWIND_TARGET "x86_64"
#define INSTRUCTION_ALIGNMENT 1
#else
#define LIBUNWIND_TARGET "aarch64"
#define INSTRUCTION_ALIGNMENT 4
#endif
#define LIBUNWIND_CACHE_NONE 0
#define LIBUNWIND_INVALID (-8)

struct libunwind_space;

struct libunwind_accessors {
	void (*others[3])(void);
	int (*access_memory)(struct libunwind_space *space, uintptr_t *address, uintptr_t *word,
			     int is_write, void *argument);
};

static struct {
	int (*backtrace)(void **addresses, int capacity);
	struct libunwind_space *const *local_space;
	struct libunwind_accessors *(*accessors)(struct libunwind_space *space);
	int (*set_caching)(struct libunwind_space *space, int policy);
} libunwind;

/* A walk may be waiting for a thread that waits for the fork. */
#define FORK_PATIENCE SECOND

static _Atomic unsigned int walks, forks;
static struct span hidden;

/*
 * libunwind's own tests addresses by writing them to a pipe, whose numbers may be the host's files by
 * now. This call reads its argument before it refuses the rest, and every seccomp filter allows it.
 */
__attribute__((no_sanitize("address", "thread", "undefined"))) static int
unwinder_access(struct libunwind_space *space, uintptr_t *address, uintptr_t *word, int is_write,
		void *argument)
{
	(void)space;
	(void)argument;
	if (!address || sys_call(SYS_rt_sigprocmask, -1, address, NULL, _NSIG / 8) == -EFAULT)
		return LIBUNWIND_INVALID;
	if (is_write)
		*address = *word;
	else
		*word = *address;
	return 0;
}

/* A walk takes the loader's lock on its list of libraries, which a child would find held for good. */
static void unwinder_before_fork(void)
{
	const uint64_t deadline = clock_now() + FORK_PATIENCE;

	forks++;
	while (walks && clock_now() < deadline)
		sched_yield();
}

static void unwinder_after_fork(void)
{
	forks--;
}

/* After a walk that the fork has cut short, this process makes no more. */
static void unwinder_enter_child(void)
{
	forks = walks;
}

int unwinder_open(struct fallow_error *error)
{
	static const struct fork_hooks hooks = { .prepare = unwinder_before_fork,
						 .parent = unwinder_after_fork,
						 .child = unwinder_enter_child };
	const struct library_import imports[] = {
		{ "unw_backtrace", &libunwind.backtrace },
		{ "_UL" LIBUNWIND_TARGET "_local_addr_space", &libunwind.local_space },
		{ "_U" LIBUNWIND_TARGET "_get_accessors", &libunwind.accessors },
		{ "_UL" LIBUNWIND_TARGET "_set_caching_policy", &libunwind.set_caching },
	};
	const int result = library_open("libunwind.so.8", imports, ARRAY_SIZE(imports), error);
	void *first_walk[2];

	if (result)
		return result;
	/*
	 * It holds that cache's lock while it waits for the loader's, whose holder may be allocating.
	 * unw_backtrace() has a cache for each thread besides.
	 */
	libunwind.set_caching(*libunwind.local_space, LIBUNWIND_CACHE_NONE);
	libunwind.accessors(*libunwind.local_space)->access_memory = unwinder_access;
	/*
	 * The process's first use of libunwind's TLS waits for any dlopen(), which may be waiting for a
	 * dl_iterate_phdr() callback that allocates.
	 */
	libunwind.backtrace(first_walk, ARRAY_SIZE(first_walk));
	fork_register(FORK_UNWINDER, &hooks);
	return 0;
}

void unwinder_hide(const void *address)
{
	struct dl_find_object found;

	if (!_dl_find_object((void *)address, &found))
		hidden = span_between(found.dlfo_map_start, found.dlfo_map_end);
}

void unwinder_walk(struct caller caller, struct returns *returns)
{
	size_t found = 0, first = 0;

	/* Both sides are sequentially consistent: a walk that a fork has not seen sees the fork. */
	walks++;
	/* The loader may be half way through this thread's TLS tables, which libunwind uses. */
	if (!forks && !loader_is_caller(caller))
		found = (size_t)libunwind.backtrace(returns->addresses, UNWINDER_DEPTH);
	walks--;
	/* On arm64, libunwind 1.6 gives the byte before each return address. */
	for (size_t i = 0; i < found; i++)
		returns->addresses[i] = address_up(returns->addresses[i], INSTRUCTION_ALIGNMENT);
	while (first < found && returns->addresses[first] != caller.address)
		first++;
	while (first + 1 < found && span_contains(hidden, caller.address))
		caller.address = returns->addresses[++first];
	memmove(returns->addresses, returns->addresses + first, (found - first) * sizeof(void *));
	returns->addresses[0] = caller.address;
	returns->count = size_max(found - first, 1);
}
