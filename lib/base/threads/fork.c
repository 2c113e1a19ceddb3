/* SPDX-License-Identifier: MIT */
/*
 * Takes every part through fork.
 *
 * A single-threaded program may fork in two ways that a threaded one may not, and it does not know of
 * Fallow's threads. It may make a raw fork system call and go on allocating, so the child must
 * survive locks that Fallow's threads held. The sentinel, a page that the kernel wipes on fork, tells
 * the child of such a fork.
 *
 * It may also fork from a signal handler, while the interrupted call holds a lock. Another thread may
 * hold a second lock and be waiting for the first. So that fork waits only briefly for each lock, and
 * the child abandons the data behind those that it did not get.
 */
#include "base/threads/fork.h"

#include <pthread.h>

#include "base/counters.h"
#include "base/kernel/clock.h"
#include "base/kernel/geometry.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/loader/exports.h"
#include "base/loader/libc.h"
#include "base/loader/loader.h"
#include "base/loader/startup.h"
#include "base/message.h"
#include "base/threads/handler.h"
#include "base/threads/role.h"
#include "base/threads/signals.h"

#define PATIENCE_WHEN_INTERRUPTED (20 * MILLISECOND)

static _Atomic unsigned char unarmed = FORK_SENTINEL_INTACT;
_Atomic unsigned char *_Atomic fork_sentinel = &unarmed;

unsigned int fork_count;

static struct {
	const struct fork_hooks *_Atomic parts[FORK_PART_COUNT];
	enum fork_kind origin;
	pid_t pid; /* as of the last fork that was noticed, or 0 */
	struct held_signals signals;
	bool has_hidden_threads; /* fallow_fork_call() has told the C library that there are none */
} forks;

/* The fork() that this thread is in. */
static THREAD_LOCAL struct {
	unsigned char
		nesting; /* above 1 if a signal handler forks inside it; no hook runs for that fork */
	bool is_interrupting : 1;
	bool holds_signals : 1;
	bool holds_locks : 1;
	bool has_recovered : 1;
	bool is_recovering : 1; /* so a hook's own fork_notice() has nothing to do */
	uint32_t parts;		/* a bit for each part that was registered when the fork began */
} current;

_Static_assert(FORK_PART_COUNT <= 32, "each part has a bit");

void fork_register(enum fork_part part, const struct fork_hooks *hooks)
{
	ASSERT(part < FORK_PART_COUNT && (!forks.parts[part] || forks.parts[part] == hooks));
	forks.parts[part] = hooks;
}

/* Calls a hook of @part, if it has that hook and was registered when the current fork began. */
#define FORK_CALL(part, hook) \
	(current.parts >> (part)&1 && forks.parts[part]->hook ? forks.parts[part]->hook() : (void)0)

static void fork_find_parts(void)
{
	current.parts = 0;
	for (size_t part = 0; part < FORK_PART_COUNT; part++)
		current.parts |= (uint32_t)(forks.parts[part] != NULL) << part;
}

static void fork_visit_locks(lock_visitor *visit)
{
	for (size_t part = 0; part < FORK_PART_COUNT; part++) {
		const struct fork_hooks *hooks = forks.parts[part];

		if (hooks && hooks->visit_locks)
			hooks->visit_locks(visit);
	}
}

bool fork_is_interrupting(void)
{
	return current.nesting ? current.is_interrupting : critical_is_entered();
}

void fork_take_lock(struct lock *lock)
{
	ASSERT(current.nesting);
	if (!critical_holds_all_locks)
		lock_acquire_for_fork(lock, current.is_interrupting ?
						    clock_now() + PATIENCE_WHEN_INTERRUPTED :
						    NEVER);
}

static void fork_pass_through(struct lock *lock)
{
	lock_acquire(lock);
	lock_release(lock);
}

void fork_await_lock_holders(void)
{
	fork_visit_locks(fork_pass_through);
}

static bool fork_had_threads(void)
{
	return !port_is_single_threaded() || forks.has_hidden_threads;
}

bool fork_may_be_in_handler(void)
{
	return forks.has_hidden_threads;
}

pid_t fallow_fork_call(pid_t (*call)(void))
{
	char *const is_single = exports_address(exports_libc(), "__libc_single_threaded");
	pid_t child;

	fork_notice();
	if (!is_single || *is_single || !role_host_is_alone() || !signals_may_be_handling() ||
	    handler_is_ruled_out())
		return call();
	forks.has_hidden_threads = true;
	*is_single = true;
	child = call();
	*is_single = false;
	forks.has_hidden_threads = false;
	return child;
}

static void fork_prepare(void)
{
	struct held_signals signals = { 0 };

	fork_notice();
	/* With threads the C library's fork() takes a lock, which a handler's fork would wait for. */
	if (fork_had_threads() && !current.nesting)
		signals = signals_hold();
	if (current.nesting++)
		return;
	current.holds_signals = signals.are_held;
	if (signals.are_held)
		forks.signals = signals;
	current.is_interrupting = critical_is_entered();
	if (current.is_interrupting)
		lock_order_suspend();
	current.has_recovered = false;
	fork_find_parts();
	for (size_t part = 0; part < FORK_PART_COUNT; part++)
		FORK_CALL(part, prepare);
	if (!fork_had_threads() || critical_holds_all_locks)
		return;
	/*
	 * fork() takes the lock on the list of streams after the handlers have run. Its holder may be
	 * waiting, in fflush(NULL), for a thread that is allocating inside getline(). So it is taken
	 * before Fallow's. Where it cannot be, a threaded host forks without Fallow's, and the child
	 * abandons the data behind any that was held.
	 */
	if (!PORT_CAN_LOCK_STREAMS && !role_host_is_alone()) {
		if (!seccomp_has_tightened())
			fork_arm();
		return;
	}
	if (!forks.has_hidden_threads)
		stream_list_lock();
	fork_visit_locks(fork_take_lock);
	critical_holds_all_locks = true;
	current.holds_locks = true;
	for (size_t part = 0; part < FORK_PART_COUNT; part++)
		FORK_CALL(part, seal);
}

static void fork_release_locks(void (*release_streams)(void))
{
	if (!current.holds_locks)
		return;
	current.holds_locks = false;
	critical_holds_all_locks = false;
	fork_visit_locks(lock_release_after_fork);
	if (!forks.has_hidden_threads)
		release_streams();
}

static void fork_end(void)
{
	ASSERT(current.nesting);
	if (current.nesting == 1 && current.is_interrupting)
		lock_order_resume();
	if (!--current.nesting && current.holds_signals)
		signals_release(forks.signals);
}

static void fork_parent(void)
{
	if (current.nesting == 1) {
		fork_release_locks(stream_list_unlock);
		for (size_t part = FORK_PART_COUNT; part--;)
			FORK_CALL(part, parent);
	}
	fork_end();
}

static void fork_recover_parts(enum fork_kind kind)
{
	counters_reset();
	fork_count++;
	forks.origin = kind;
	role_threads_at_work = 0;
	seccomp_forget_calls();
	if (kind == FORK_BY_LIBC)
		forks.pid = libc_thread_id();
	else
		forks.pid = seccomp_is_expected() ? 0 : (pid_t)sys_call(SYS_getpid);
	current.is_recovering = true;
	for (size_t part = FORK_PART_COUNT; part--;) {
		const struct fork_hooks *hooks = forks.parts[part];

		if (hooks && hooks->recover && (kind == FORK_RAW || fork_had_threads()))
			hooks->recover(kind);
	}
	atomic_store_explicit(relaxed_load(&fork_sentinel), FORK_SENTINEL_INTACT,
			      memory_order_release);
	current.is_recovering = false;
}

/* If another library's child handler runs first and allocates, fork_recover() calls this early. */
static void fork_enter_child(void)
{
	if (current.has_recovered)
		return;
	current.has_recovered = true;
	fork_release_locks(stream_list_reset_lock);
	fork_recover_parts(FORK_BY_LIBC);
}

static void fork_child(void)
{
	if (current.nesting == 1) {
		fork_enter_child();
		for (size_t part = FORK_PART_COUNT; part--;)
			FORK_CALL(part, child);
	}
	fork_end();
}

void fork_recover(void)
{
	_Atomic unsigned char *sentinel = relaxed_load(&fork_sentinel);
	unsigned char state = FORK_SENTINEL_WIPED;

	if (current.is_recovering)
		return;
	if (current.nesting && !current.has_recovered) {
		fork_enter_child();
	} else if (atomic_compare_exchange_strong(sentinel, &state, FORK_SENTINEL_RECOVERING)) {
		fork_recover_parts(FORK_RAW);
	} else {
		while (atomic_load(sentinel) != FORK_SENTINEL_INTACT)
			lock_pause();
	}
}

int fork_arm(void)
{
	struct span page = { .size = geometry_page() };
	_Atomic unsigned char *expected = &unarmed;
	int error;

	if (relaxed_load(&fork_sentinel) != &unarmed)
		return 0;
	error = sys_map(&page, SYS_PLACE_ANYWHERE);
	if (error)
		return error;
	*page.start = FORK_SENTINEL_INTACT;
	error = sys_advise(page, MADV_WIPEONFORK);
	if (error || !atomic_compare_exchange_strong(&fork_sentinel, &expected,
						     (_Atomic unsigned char *)page.start))
		sys_unmap(page);
	return error;
}

static bool fork_pid_has_changed(void)
{
	return seccomp_late_filter != SECCOMP_ARRIVED && forks.pid &&
	       sys_call(SYS_getpid) != forks.pid;
}

bool fork_is_known_to_libc(void)
{
	return !critical_holds_all_locks && forks.origin == FORK_BY_LIBC && !fork_pid_has_changed();
}

bool fork_shares_memory(void)
{
	fork_notice();
	return relaxed_load(&fork_sentinel) != &unarmed && fork_pid_has_changed();
}

STARTUP_BASE static void fork_init(void)
{
	const int error = port_at_fork(fork_prepare, fork_parent, fork_child, loader_may_unload());

	forks.pid = (pid_t)sys_call(SYS_getpid);
	if (error)
		message_abort("cannot register fork handlers: %s", message_error(-error));
}

/* The C library has dropped the handlers by now. */
UNLOAD_MEMORY static void fork_unload(void)
{
	if (loader_is_unloading() && relaxed_load(&fork_sentinel) != &unarmed)
		sys_unmap((struct span){ (char *)atomic_exchange(&fork_sentinel, &unarmed),
					 geometry_page() });
}
