/* SPDX-License-Identifier: MIT */
/*
 * Makes libunwind safe to call from inside malloc, in a host that knows nothing of it.
 *
 * libunwind needs 8 KiB of stack, so it runs on a scratch stack, with signals blocked. There it must
 * not wait for a collector, or for a thread that one has stopped. So the two things that it could
 * wait for, the loader's recursive lock and its own thread-local storage, are taken first, with
 * signals open.
 *
 * The child of a fork would find libunwind's locks held forever, so a fork waits for threads to leave
 * it. They are counted, and hold no lock meanwhile: libunwind calls functions that a preload may
 * wrap.
 */
#include "profile/unwinder.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/single_threaded.h>

#include "base/error.h"
#include "base/kernel/clock.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/loader/exports.h"
#include "base/loader/imports.h"
#include "base/loader/libc.h"
#include "base/loader/library.h"
#include "base/loader/startup.h"
#include "base/threads/fork.h"
#include "base/threads/scratch-stack.h"
#include "profile/frames.h"
#include "profile/trampoline.h"

/* The wait is bounded: a wrapper that libunwind has called may be waiting for the forking thread. */
#define FORK_PATIENCE SECOND
#define FORK_POLL (20 * MICROSECOND)

/* libunwind's header is packaged for one architecture at a time. What is used here is the same on all. */
#ifdef __x86_64__
#define LIBUNWIND_TARGET "x86_64"
#define LIBUNWIND_FOLLOWS_FRAMES true
#define INSTRUCTION_ALIGNMENT 1
#else
#define LIBUNWIND_TARGET "aarch64"
#define LIBUNWIND_FOLLOWS_FRAMES false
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
	trampoline_registrar *describe;
	_Atomic bool is_open;
} libunwind;

struct walk {
	struct returns *returns;
	pid_t thread; /* its id before it took the loader's lock; a fork changes it */
	bool must_retry;
};

/* ThreadSanitizer forgets a thread before the last round of destructors, and then crashes in any. */
extern void thread_sanitizer_init(void) __asm__("__tsan_init") __attribute__((weak));

/* The threads that are inside libunwind. */
static struct {
	struct lock lock;	     /* held to enter, and by a fork to keep threads out */
	_Atomic unsigned int inside; /* rises only under the lock */
	bool is_broken; /* a fork cut libunwind or dlclose() short, so no walk is safe */
	/* Destructors run in the order of their keys, and libunwind's key lies between these. */
	pthread_key_t before_key, after_key;
	bool has_keys;
} walkers = { .lock = LOCK_INITIALIZER(RANK_UNWINDER) };

static struct span hidden;

/* The outermost frame on the scratch stack, during a walk. */
static _Atomic uintptr_t walk_frame;

static bool unwinder_try_enter(void)
{
	if (!lock_try(&walkers.lock))
		return false;
	walkers.inside++;
	lock_release(&walkers.lock);
	return true;
}

static void unwinder_await_fork(void)
{
	lock_acquire(&walkers.lock);
	lock_release(&walkers.lock);
}

/* libunwind runs again when the thread exits. This may allocate, so signals must be open. */
static void unwinder_cover_thread_exit(void)
{
	if (walkers.has_keys)
		LIBC(pthread_setspecific)(walkers.before_key, &walkers);
}

/* libunwind frees a thread's cache in the last round of destructors, so this runs in every round. */
static void unwinder_before_destructor(UNUSED void *unused)
{
	unwinder_cover_thread_exit();
	if (LIBC(pthread_setspecific)(walkers.after_key, &walkers))
		return;
	fork_notice();
	while (!unwinder_try_enter())
		unwinder_await_fork();
}

static void unwinder_after_destructor(UNUSED void *unused)
{
	walkers.inside--;
}

static void unwinder_visit_locks(lock_visitor *visit)
{
	const uint64_t deadline = clock_now() + FORK_PATIENCE;
	unsigned int inside;

	visit(&walkers.lock);
	while (lock_is_mine(&walkers.lock) && (inside = walkers.inside) && !walkers.is_broken &&
	       clock_now() < deadline)
		sys_futex_wait(&walkers.inside, inside, clock_now() + FORK_POLL);
}

static void unwinder_recover(UNUSED enum fork_kind kind)
{
	lock_break(&walkers.lock);
	if ((libunwind.is_open && !loader_free_list_lock()) || walkers.inside)
		walkers.is_broken = true;
}

/* The recover hook skips a single-threaded process, but that too may fork inside the loader's lock. */
static void unwinder_enter_child(void)
{
	if (__libc_single_threaded)
		unwinder_recover(FORK_BY_LIBC);
}

/* libunwind reads the saved registers from there. The host's own calls to it are on other stacks. */
static bool unwinder_is_on_scratch_stack(const void *address)
{
	const uintptr_t low = (uintptr_t)__builtin_frame_address(0),
			high = relaxed_load(&walk_frame);

	return high - low < SCRATCH_STACK_SIZE / 2 && (uintptr_t)address - low < high - low;
}

/* An invalid sigprocmask() still reads its argument, and a walk makes that call anyway. */
static bool unwinder_can_read(const void *word)
{
	return word && sys_call(SYS_rt_sigprocmask, -1, word, NULL, _NSIG / 8) != -EFAULT;
}

/* Before libunwind first looks up an address, it writes it to the registers that it has saved. */
static void unwinder_expect(char *call)
{
	struct dl_find_object found;

	if (LIBC(_dl_find_object)(call, &found) && unwinder_can_read(call))
		trampoline_describe(call, libunwind.describe);
}

/*
 * Replaces libunwind's memory reader, which probes addresses by writing them to a pipe whose fds the
 * host may have reused.
 */
__attribute__((no_sanitize("address", "thread", "undefined"))) static int
unwinder_access(UNUSED struct libunwind_space *space, uintptr_t *address, uintptr_t *word,
		int is_write, UNUSED void *argument)
{
	const bool is_own = unwinder_is_on_scratch_stack(address);

	if (!is_own && !unwinder_can_read(address))
		return LIBUNWIND_INVALID;
	if (is_write && is_own)
		unwinder_expect((char *)*word);
	if (is_write)
		*address = *word;
	else
		*word = *address;
	return 0;
}

/*
 * Has libunwind create its key and its TLS now. The first use of that TLS waits for any dlopen(),
 * which may itself be waiting for a dl_iterate_phdr() callback that allocates.
 */
static void unwinder_walk_first(void)
{
	void *addresses[2];

	/*
	 * Turn off the global cache: a host that also uses libunwind would hold the cache's lock
	 * while waiting for the loader's. unw_backtrace() has a cache for each thread anyway.
	 */
	libunwind.set_caching(*libunwind.local_space, LIBUNWIND_CACHE_NONE);
	libunwind.accessors(*libunwind.local_space)->access_memory = unwinder_access;
	libunwind.backtrace(addresses, ARRAY_SIZE(addresses));
}

static int unwinder_note_tls(struct dl_phdr_info *object, UNUSED size_t size, void *library)
{
	if (object->dlpi_addr == ((const struct link_map *)library)->l_addr)
		libunwind.tls.module = object->dlpi_tls_modid;
	return 0;
}

/* Puts a key on each side of libunwind's, so that its destructor too is counted as inside. */
static bool unwinder_create_keys(void)
{
	if (LIBC(pthread_key_create)(&walkers.before_key, unwinder_before_destructor))
		return false;
	unwinder_walk_first();
	if (LIBC(pthread_key_create)(&walkers.after_key, unwinder_after_destructor)) {
		LIBC(pthread_key_delete)(walkers.before_key);
		return false;
	}
	walkers.has_keys = !thread_sanitizer_init;
	return true;
}

UNLOAD_THREADS static void unwinder_unload(void)
{
	if (!walkers.has_keys || !loader_is_unloading())
		return;
	walkers.has_keys = false;
	LIBC(pthread_key_delete)(walkers.before_key);
	LIBC(pthread_key_delete)(walkers.after_key);
}

void unwinder_prepare(void)
{
	static const struct fork_hooks hooks = { .visit_locks = unwinder_visit_locks,
						 .recover = unwinder_recover,
						 .child = unwinder_enter_child };

	fork_register(FORK_UNWINDER, &hooks);
	/* The child of a raw fork must recover too. */
	if (!seccomp_has_tightened())
		fork_arm();
}

/* libunwind tries that call as it starts, and systemd's filter for services kills for it. */
static int unwinder_refuse_mincore(void)
{
	errno = ENOSYS;
	return -1;
}

static int unwinder_load(struct fallow_error *error)
{
	const struct library_import imports[] = {
		{ "unw_backtrace", &libunwind.backtrace },
		{ "_UL" LIBUNWIND_TARGET "_local_addr_space", &libunwind.local_space },
		{ "_U" LIBUNWIND_TARGET "_get_accessors", &libunwind.accessors },
		{ "_UL" LIBUNWIND_TARGET "_set_caching_policy", &libunwind.set_caching },
		{ "_U_dyn_register", &libunwind.describe },
		{ "__tls_get_addr", &libunwind.find_tls },
	};
	const int result = library_open("libunwind.so.8", imports, ARRAY_SIZE(imports), error);

	if (result)
		return result;
	if (seccomp_is_active() && imports_replace(exports_object_at(libunwind.backtrace),
						   "mincore", unwinder_refuse_mincore))
		return error_set(error, -EPERM,
				 "libunwind would make a call that a filter may forbid");
	LIBC(dl_iterate_phdr)(unwinder_note_tls, (void *)exports_object_at(libunwind.backtrace));
	if (!unwinder_create_keys())
		return error_set(error, -EAGAIN, "the process has no thread-specific key left");
	loader_find_list_lock();
	libunwind.is_open = true;
	return 0;
}

int unwinder_open(struct fallow_error *error)
{
	int result;

	if (!unwinder_try_enter())
		return error_set(error, -EBUSY, "the process is forking");
	result = libunwind.is_open ? 0 : unwinder_load(error);
	walkers.inside--;
	return result;
}

bool unwinder_is_open(void)
{
	return libunwind.is_open;
}

void unwinder_hide(const void *address)
{
	struct dl_find_object found;

	/* A program that is linked with the archive has its own frames there too. */
	if (!LIBC(_dl_find_object)((void *)address, &found) && found.dlfo_link_map->l_prev)
		hidden = span_between(found.dlfo_map_start, found.dlfo_map_end);
}

static void unwinder_walk_on_scratch_stack(void *argument)
{
	struct walk *walk = argument;
	struct returns *returns = walk->returns;

	walk->must_retry = walk->thread != libc_thread_id() || !unwinder_try_enter();
	if (walk->must_retry)
		return;
	relaxed_store(&walk_frame, (uintptr_t)__builtin_frame_address(0));
	returns->count =
		(size_t)libunwind.backtrace(returns->addresses, ARRAY_SIZE(returns->addresses));
	relaxed_store(&walk_frame, 0);
	walkers.inside--;
}

static int unwinder_walk_locked(UNUSED struct dl_phdr_info *object, UNUSED size_t size, void *walk)
{
	scratch_stack_run(unwinder_walk_on_scratch_stack, walk);
	return 1;
}

/* Returns false if a fork was in the way. The caller waits for it outside the loader's lock. */
static bool unwinder_try_walk(struct returns *returns)
{
	struct walk walk = { .returns = returns, .thread = libc_thread_id() };

	LIBC(dl_iterate_phdr)(unwinder_walk_locked, &walk);
	/* A signal handler has forked, and this child may hold the lock under its parent's thread id. */
	if (walk.thread != libc_thread_id())
		loader_free_list_lock();
	return !walk.must_retry;
}

/* Asking costs a quarter of a sample, so unannounced filters are left to timeline_poll(). */
bool unwinder_is_filtered(void)
{
	return seccomp_is_expected() && seccomp_has_arrived();
}

/*
 * No walk is made for the loader, which may be half way through this thread's TLS tables. Nor under a
 * lock, as in another library's fork handler: the holder of the loader's lock may be waiting for it.
 */
static void unwinder_fill(struct caller caller, struct returns *returns)
{
	returns->count = 0;
	if (!libunwind.is_open || loader_is_caller(caller) || critical_is_entered() ||
	    unwinder_is_filtered())
		return;
	fork_notice();
	if (libunwind.tls.module)
		libunwind.find_tls(&libunwind.tls);
	unwinder_cover_thread_exit();
	while (!walkers.is_broken && !unwinder_try_walk(returns))
		unwinder_await_fork();
}

void unwinder_walk(struct caller caller, struct returns *returns)
{
	size_t found, first = 0;

	unwinder_fill(caller, returns);
	found = returns->count;
	/* On arm64, libunwind 1.6 gives the byte before each return address. */
	for (size_t i = 0; i < found; i++)
		returns->addresses[i] = address_up(returns->addresses[i], INSTRUCTION_ALIGNMENT);
	if (!LIBUNWIND_FOLLOWS_FRAMES)
		found = frames_extend(returns->addresses, found, ARRAY_SIZE(returns->addresses));
	while (first < found && returns->addresses[first] != caller.address)
		first++;
	while (first + 1 < found && span_contains(hidden, caller.address))
		caller.address = returns->addresses[++first];
	memmove(returns->addresses, returns->addresses + first, (found - first) * sizeof(void *));
	returns->addresses[0] = caller.address;
	returns->count = size_min(size_max(found - first, 1), UNWINDER_DEPTH);
}
