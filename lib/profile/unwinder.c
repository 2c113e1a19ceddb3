/* SPDX-License-Identifier: MIT */
/*
 * Makes libunwind safe to call from inside malloc, in a host that knows nothing of it.
 *
 * libunwind needs 8 KiB of stack, so it runs on a detour, with signals blocked. It must not wait there
 * for a thread that a collector has stopped, or for the collector. So whatever it would wait for, the
 * loader's recursive lock and its own thread-local storage, is taken first, with signals open.
 */
#include "profile/unwinder.h"

#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <string.h>

#include "base/error.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/loader/exports.h"
#include "base/loader/libc.h"
#include "base/loader/library.h"
#include "base/loader/orphan.h"
#include "base/threads/detour.h"
#include "base/threads/fork.h"
#include "profile/gate.h"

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

/* The ELF ABI's name for a thread-local variable. */
struct tls_index {
	size_t module;
	size_t offset;
};

static struct {
	int (*backtrace)(void **addresses, int capacity);
	struct libunwind_space *const *local_space;
	struct libunwind_accessors *(*accessors)(struct libunwind_space *space);
	int (*set_caching)(struct libunwind_space *space, int policy);
	void *(*find_tls)(struct tls_index *index);
	struct tls_index tls;
} libunwind;

struct walk {
	struct returns *returns;
	pid_t thread; /* as it was before the loader's lock was taken */
	bool must_retry;
};

static struct span hidden;

/* The outermost frame on the detour, during a walk. */
static _Atomic uintptr_t walk_frame;

/* Each walk reads its registers from there. The host's own calls to libunwind are on other stacks. */
static bool unwinder_is_on_detour(const void *address)
{
	const uintptr_t low = (uintptr_t)__builtin_frame_address(0),
			high = relaxed_load(&walk_frame);

	return high - low < DETOUR_STACK_SIZE / 2 && (uintptr_t)address - low < high - low;
}

/*
 * libunwind's own tests addresses by writing them to a pipe, whose numbers may be the host's files by
 * now. This call reads its argument before it refuses the rest, and a walk makes it anyway.
 */
__attribute__((no_sanitize("address", "thread", "undefined"))) static int
unwinder_access(struct libunwind_space *space, uintptr_t *address, uintptr_t *word, int is_write,
		void *argument)
{
	(void)space;
	(void)argument;
	if (!address || (!unwinder_is_on_detour(address) &&
			 sys_call(SYS_rt_sigprocmask, -1, address, NULL, _NSIG / 8) == -EFAULT))
		return LIBUNWIND_INVALID;
	if (is_write)
		*address = *word;
	else
		*word = *address;
	return 0;
}

/*
 * The process's first use of libunwind's TLS waits for any dlopen(), which may be waiting for a
 * dl_iterate_phdr() callback that allocates.
 */
static void unwinder_walk_first(void)
{
	void *addresses[2];

	/*
	 * The host may use it too, and would hold that cache's lock while it waits for the loader's.
	 * unw_backtrace() has a cache for each thread besides.
	 */
	libunwind.set_caching(*libunwind.local_space, LIBUNWIND_CACHE_NONE);
	libunwind.accessors(*libunwind.local_space)->access_memory = unwinder_access;
	libunwind.backtrace(addresses, ARRAY_SIZE(addresses));
}

static int unwinder_note_tls(struct dl_phdr_info *object, size_t size, void *library)
{
	(void)size;
	if (object->dlpi_addr == ((const struct link_map *)library)->l_addr)
		libunwind.tls.module = object->dlpi_tls_modid;
	return 0;
}

int unwinder_open(struct fallow_error *error)
{
	const struct library_import imports[] = {
		{ "unw_backtrace", &libunwind.backtrace },
		{ "_UL" LIBUNWIND_TARGET "_local_addr_space", &libunwind.local_space },
		{ "_U" LIBUNWIND_TARGET "_get_accessors", &libunwind.accessors },
		{ "_UL" LIBUNWIND_TARGET "_set_caching_policy", &libunwind.set_caching },
		{ "__tls_get_addr", &libunwind.find_tls },
	};
	const int result = library_open("libunwind.so.8", imports, ARRAY_SIZE(imports), error);

	if (result)
		return result;
	LIBC(dl_iterate_phdr)(unwinder_note_tls, (void *)exports_object_at(libunwind.backtrace));
	if (gate_open(unwinder_walk_first))
		return error_set(error, -EAGAIN, "the process has no thread-specific key left");
	return 0;
}

void unwinder_hide(const void *address)
{
	struct dl_find_object found;

	if (!LIBC(_dl_find_object)((void *)address, &found))
		hidden = span_between(found.dlfo_map_start, found.dlfo_map_end);
}

static void unwinder_walk_on_detour(void *argument)
{
	struct walk *walk = argument;
	struct returns *returns = walk->returns;

	walk->must_retry = walk->thread != libc_thread_id() || !gate_try_enter();
	if (walk->must_retry)
		return;
	relaxed_store(&walk_frame, (uintptr_t)__builtin_frame_address(0));
	returns->count =
		(size_t)libunwind.backtrace(returns->addresses, ARRAY_SIZE(returns->addresses));
	relaxed_store(&walk_frame, 0);
	gate_leave();
}

static int unwinder_walk_locked(struct dl_phdr_info *object, size_t size, void *walk)
{
	(void)object;
	(void)size;
	detour_run(unwinder_walk_on_detour, walk);
	return 1;
}

/* Returns false if a fork was in the way. Nobody waits for one while holding the loader's lock. */
static bool unwinder_try_walk(struct returns *returns)
{
	struct walk walk = { .returns = returns, .thread = libc_thread_id() };

	LIBC(dl_iterate_phdr)(unwinder_walk_locked, &walk);
	/* A signal's handler has forked, and this child may have taken the lock in its parent's name. */
	if (walk.thread != libc_thread_id())
		orphan_free_list_lock();
	return !walk.must_retry;
}

/* Asking costs a quarter of a sample, so without news that is left to timeline_poll(). */
static bool unwinder_is_filtered(void)
{
	return seccomp_is_expected() && seccomp_has_arrived();
}

/*
 * The loader may be half way through this thread's TLS tables. And its lock's holder may be waiting for
 * one of Fallow's, which another library's fork handler holds as it allocates.
 */
static void unwinder_fill(struct caller caller, struct returns *returns)
{
	returns->count = 0;
	if (loader_is_caller(caller) || lock_any_is_held() || unwinder_is_filtered())
		return;
	fork_notice();
	if (libunwind.tls.module)
		libunwind.find_tls(&libunwind.tls);
	gate_cover_thread_exit();
	while (!gate_is_shut() && !unwinder_try_walk(returns))
		gate_await();
}

void unwinder_walk(struct caller caller, struct returns *returns)
{
	size_t found, first = 0;

	unwinder_fill(caller, returns);
	found = returns->count;
	/* On arm64, libunwind 1.6 gives the byte before each return address. */
	for (size_t i = 0; i < found; i++)
		returns->addresses[i] = address_up(returns->addresses[i], INSTRUCTION_ALIGNMENT);
	while (first < found && returns->addresses[first] != caller.address)
		first++;
	while (first + 1 < found && span_contains(hidden, caller.address))
		caller.address = returns->addresses[++first];
	memmove(returns->addresses, returns->addresses + first, (found - first) * sizeof(void *));
	returns->addresses[0] = caller.address;
	returns->count = size_min(size_max(found - first, 1), UNWINDER_DEPTH);
}
