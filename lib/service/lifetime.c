/* SPDX-License-Identifier: MIT */
/*
 * Starts and dismisses the supervisor, and with it all of Fallow's threads.
 *
 * A thread inherits the privileges of the thread that starts it. So once one of several host threads
 * has dropped some, only that thread may start Fallow's, and the supervisor stays so that no other
 * needs to. From then on Fallow's threads also exit with their starter, whose privileges no other
 * thread may have.
 */
#include "service/lifetime.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/kernel/clock.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/loader/exports.h"
#include "base/loader/libc.h"
#include "base/loader/startup.h"
#include "base/message.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "base/threads/signals.h"
#include "service/anchor.h"
#include "service/supervisor.h"
#include "service/thread.h"

#define RETRY_AFTER SECOND

/* How long to wait for a dismissal that may itself be waiting for the caller, or that is optional. */
#define PATIENCE SECOND

/* A pause ends after PAUSE_POLLS polls, or PAUSE_TIME after the first few. */
#define PAUSE_POLLS 4096
#define PAUSE_FIRST_POLLS 8
#define PAUSE_TIME (50 * MILLISECOND)

/* Past this many restarts it pauses: a host may change identity for each request. */
#define RESTARTS_IN_A_SECOND 256

#define PYTHON_3_12 0x030c0000UL

static struct {
	/* Held to start or dismiss threads. Its holder allocates, so fork does not wait for it. */
	struct lock lock;
	unsigned int absences;
	bool threads_differ; /* one of several host threads has changed its privileges */
	const void *changer; /* the thread pointer of the last thread to do that, while it lives */
	const void *starter; /* likewise, of the thread that last started the supervisor */
	_Atomic uint64_t refused_at;

	uint64_t second_began_at;
	unsigned int restarts; /* in that second */

	_Atomic unsigned int pause_polls;
	_Atomic uint64_t pause_time_began_at;
	_Atomic bool pause_wants_polls;

	pthread_key_t exit_key; /* set on the anchor, the changer and the starter */
	bool has_exit_key;
} lifetime = { .lock = LOCK_INITIALIZER(RANK_SERVICE) };

static THREAD_LOCAL unsigned char own_absences;
static THREAD_LOCAL bool is_exiting;

/* Has lifetime_thread_exits() run when the calling thread exits. */
static bool lifetime_hook_exit(void)
{
	return lifetime.has_exit_key && !is_exiting &&
	       !LIBC(pthread_setspecific)(lifetime.exit_key, &lifetime);
}

static bool lifetime_anchor_here(void)
{
	return lifetime_hook_exit() && !anchor_take();
}

/* The cheap tests come first, and no system call is made before the test for a filter. */
static const char *lifetime_find_obstacle(void)
{
	lock_assert_held(&lifetime.lock);
	if (lifetime.changer && lifetime.changer != __builtin_thread_pointer() &&
	    !role_host_is_alone())
		return "another thread has given up privileges that this one may still have";
	if (seccomp_has_tightened())
		return SECCOMP_OBSTACLE;
	if (!fork_is_known_to_libc())
		return "the process was forked behind the C library's back";
	return service_thread_find_obstacle();
}

/* Returns NULL, or the obstacle. */
static const char *lifetime_start_supervisor(void)
{
	const struct held_signals signals = signals_hold();
	bool has_started = service.flags & SERVICE_RUNNING;

	lock_assert_held(&lifetime.lock);
	if (!has_started) {
		supervisor_join();
		service.obstacle = NULL;
		service.is_paused = false;
		lifetime.starter = lifetime.threads_differ ? __builtin_thread_pointer() : NULL;
		has_started = (!lifetime.starter || lifetime_hook_exit()) &&
			      (anchor_is_held() || lifetime_anchor_here()) && !fork_arm() &&
			      !supervisor_start();
	}
	signals_release(signals);
	return has_started ? NULL : SERVICE_NO_THREAD;
}

/* Returns true if starting a supervisor has just become impossible, so the clients should settle. */
static bool lifetime_start_or_refuse(void)
{
	const bool was_possible = !service.obstacle;
	const char *obstacle = lifetime_find_obstacle();

	/* Starting a thread takes one of the loader's locks, so leave it to a later call. */
	if (!obstacle && loader_is_locked_here())
		return false;
	if (!obstacle)
		obstacle = lifetime_start_supervisor();
	if (obstacle) {
		lifetime.refused_at = clock_roughly_now();
		service.obstacle = obstacle;
	}
	return obstacle && was_possible;
}

static void lifetime_pause(void)
{
	lifetime.pause_polls = 0;
	lifetime.pause_wants_polls = service_find_need() == SERVICE_RESIDENT;
	service.is_paused = true;
}

static bool lifetime_pause_goes_on(void)
{
	const unsigned int polls = ++lifetime.pause_polls;

	if (polls <= PAUSE_FIRST_POLLS)
		lifetime.pause_time_began_at = clock_roughly_now();
	if (polls < PAUSE_POLLS && clock_roughly_now() - lifetime.pause_time_began_at < PAUSE_TIME)
		return true;
	service.is_paused = false;
	return false;
}

bool service_wants_polls(void)
{
	return unlikely(relaxed_load(&service.is_paused)) &&
	       relaxed_load(&lifetime.pause_wants_polls);
}

void service_open(void)
{
	if (settings.pager == SETTINGS_PAGER_OFF)
		return;
	service.is_open = true;
	service.is_paused = false;
	service_request();
}

void service_start_if_allowed(struct caller caller, bool may_anchor)
{
	bool should_settle = false;

	if ((service.is_paused && lifetime_pause_goes_on()) ||
	    (service.obstacle && clock_roughly_now() - lifetime.refused_at < RETRY_AFTER))
		return;
	/* lock_try(), because starting a thread allocates, and so comes back here with the lock held. */
	if (((!may_anchor || is_exiting) && (!anchor_is_held() || lifetime.threads_differ)) ||
	    loader_is_caller(caller) || !lock_try(&lifetime.lock))
		return;
	if (!lifetime.absences && service.flags == SERVICE_REQUESTED)
		should_settle = lifetime_start_or_refuse();
	lock_release(&lifetime.lock);
	if (should_settle && !critical_is_entered())
		service_settle_clients();
}

const char *service_enter(enum service_patience patience)
{
	const char *obstacle = "the program is changing its privileges";

	fork_notice();
	if (patience == SERVICE_WAIT)
		lock_acquire(&lifetime.lock);
	else if (!lock_try(&lifetime.lock))
		return "another thread is starting or ending Fallow's";
	if (!lifetime.absences && !(service.flags & SERVICE_DISMISSED))
		obstacle = lifetime_find_obstacle();
	if (!obstacle && patience == SERVICE_TRY && loader_is_locked_here())
		obstacle = "the loader is locked";
	/* A running supervisor cannot retire until it has seen this request and lingered again. */
	service.flags |= obstacle ? 0 : SERVICE_REQUESTED;
	if (!obstacle)
		obstacle = lifetime_start_supervisor();
	if (obstacle)
		lock_release(&lifetime.lock);
	return obstacle;
}

void service_leave(void)
{
	lock_assert_held(&lifetime.lock);
	service_request();
	if (!service_is_running())
		lifetime_start_supervisor();
	lock_release(&lifetime.lock);
}

/* Returns whether all of Fallow's threads have gone. */
static bool lifetime_dismiss(uint64_t deadline, bool may_join)
{
	struct held_signals signals;
	bool have_gone;

	lock_assert_held(&lifetime.lock);
	if (!service_threads)
		return true;
	signals = signals_hold();
	have_gone = supervisor_dismiss(deadline);
	if (have_gone && may_join)
		supervisor_join();
	else if (have_gone)
		supervisor_await_exit();
	/* A host thread may have started a client's threads just as the anchor died. */
	if (have_gone && may_join && service_threads)
		service_stop_clients();
	signals_release(signals);
	return have_gone;
}

bool service_host_may_be_alone(void)
{
	const unsigned int own = service_threads;
	const unsigned int all = role_count_threads();

	/* A thread that has ended counts as Fallow's until it is joined, which errs towards true. */
	return all <= size_max(own, service_threads) + 1;
}

/* Returns false in a signal handler that has interrupted the lock's holder, and so cannot wait. */
static bool lifetime_lock_for_change(void)
{
	if (lock_is_mine(&lifetime.lock))
		return false;
	/* A handler may have interrupted the holder of a lock of any rank. */
	lock_order_suspend();
	lock_acquire(&lifetime.lock);
	lock_order_resume();
	return true;
}

void service_begin_absence(bool expects_filter)
{
	const bool is_interrupting = critical_is_entered();
	const bool is_locked = lifetime_lock_for_change();

	lifetime.absences++;
	own_absences++;
	if (!is_locked)
		return;
	/* The supervisor may be starting a thread, for which it needs a lock of the loader's. */
	lifetime_dismiss(is_interrupting || (service_threads && loader_is_locked_here()) ?
				 clock_now() + PATIENCE :
				 NEVER,
			 !is_interrupting && service_threads && !signals_may_be_handling());
	lock_release(&lifetime.lock);
	if (!expects_filter || seccomp_is_expected())
		return;
	service.obstacle = SECCOMP_OBSTACLE;
	if (!is_interrupting)
		service_settle_clients();
}

static void lifetime_note_change(void)
{
	lifetime.threads_differ = !role_host_is_alone();
	lifetime.changer =
		lifetime.threads_differ && lifetime_hook_exit() ? __builtin_thread_pointer() : NULL;
	supervisor_must_stay = lifetime.changer && settings.pager != SETTINGS_PAGER_OFF;
	if (supervisor_must_stay)
		service_request();
}

static bool lifetime_has_restarted_too_often(void)
{
	const uint64_t now = clock_roughly_now();

	if (now - lifetime.second_began_at >= SECOND) {
		lifetime.second_began_at = now;
		lifetime.restarts = 0;
	}
	return ++lifetime.restarts > RESTARTS_IN_A_SECOND;
}

/* Returns whether the clients should settle. */
static bool lifetime_restart(void)
{
	lock_assert_held(&lifetime.lock);
	ASSERT(!lifetime.absences);
	if (seccomp_is_expected())
		return false;
	/* The obstacle may have been the caller's old privileges, or a filter that was not installed. */
	if (atomic_exchange(&service.obstacle, NULL) && service_is_open())
		service_request();
	if (service.flags != SERVICE_REQUESTED || service.is_paused)
		return false;
	/* Starting a thread allocates, which a signal handler must not do. */
	if (!signals_may_be_handling() && !lifetime_has_restarted_too_often())
		return lifetime_start_or_refuse();
	lifetime_pause();
	return true;
}

void service_end_absence(bool has_changed_own_privileges)
{
	const bool is_interrupting = critical_is_entered();
	const bool is_locked = lifetime_lock_for_change();
	bool should_settle = false;

	ASSERT(own_absences && lifetime.absences);
	own_absences--;
	if (has_changed_own_privileges)
		lifetime_note_change();
	if (!--lifetime.absences && !is_interrupting)
		should_settle = lifetime_restart();
	if (is_locked)
		lock_release(&lifetime.lock);
	if (should_settle)
		service_settle_clients();
}

/*
 * The C library calls exit() as the last thread ends. To let it, a resident client would have to give back all
 * that it keeps. So the host's last thread runs its other destructors, and then makes that call here.
 */
static bool lifetime_puts_off_exit(void)
{
	static THREAD_LOCAL unsigned char rounds;

	if (!service_threads || !role_host_is_alone() || service_find_need() < SERVICE_RESIDENT)
		return false;
	if (++rounds == PTHREAD_DESTRUCTOR_ITERATIONS)
		exit(0);
	return lifetime_hook_exit();
}

/* The next thread to need a supervisor becomes the anchor. */
static void lifetime_thread_exits(UNUSED void *unused)
{
	const void *const self = __builtin_thread_pointer();
	bool had_threads;

	fork_notice();
	if (lifetime_puts_off_exit())
		return;
	is_exiting = true;
	lock_acquire(&lifetime.lock);
	if (lifetime.changer == self) {
		lifetime.changer = NULL;
		supervisor_must_stay = false;
		if (!seccomp_is_expected())
			service.obstacle = NULL;
	}
	had_threads = service_threads && (anchor_is_caller() || lifetime.starter == self);
	if (had_threads)
		lifetime_dismiss(NEVER, true);
	anchor_give_up();
	lock_release(&lifetime.lock);
	if (had_threads)
		service_settle_clients();
}

static bool lifetime_host_proves_alone(void)
{
	const uint64_t deadline = clock_now() + PATIENCE;

	for (;; clock_sleep(100 * MICROSECOND)) {
		const bool is_unsettled = service_threads_starting;

		if (role_host_is_alone())
			return true;
		if ((!is_unsettled && !service_threads_starting) || clock_now() >= deadline)
			return false;
	}
}

/* From 3.12, CPython counts the process's threads as fork() returns, and warns if there are several. */
static bool lifetime_host_counts_threads(void)
{
	exports_for_each_object(object) {
		const unsigned long *version = exports_address(object, "Py_Version");

		if (version)
			return *version >= PYTHON_3_12;
		/* Another thread could be unloading a later object. */
		if (object == exports_libc() && !lifetime_host_proves_alone())
			break;
	}
	return false;
}

/*
 * A single-threaded host should fork with one thread, so Fallow's threads leave. They return only
 * with the host's later calls, since nothing shows when it has finished counting threads. That is too
 * late for a resident client, whose threads therefore leave only if the host is known to count.
 */
static void lifetime_before_fork(void)
{
	enum service_need need;
	bool has_paused = false;

	if ((!service_is_open() && service_find_need() != SERVICE_RESIDENT) || service.obstacle ||
	    fork_is_interrupting() || !service_host_may_be_alone() || !lock_try(&lifetime.lock))
		return;
	need = service_find_need();
	if (need < SERVICE_RESIDENT ||
	    (need == SERVICE_RESIDENT && lifetime_host_counts_threads())) {
		has_paused = lifetime_dismiss(clock_now() + PATIENCE, !fork_may_be_in_handler());
		if (has_paused)
			lifetime_pause();
	}
	lock_release(&lifetime.lock);
	if (has_paused)
		service_settle_clients();
}

/* The child has one thread, so its threads no longer differ in privileges. */
static void lifetime_recover(enum fork_kind kind)
{
	lock_break(&lifetime.lock);
	supervisor_forget_in_child();
	lifetime.absences = own_absences;
	lifetime.threads_differ = false;
	lifetime.changer = lifetime.starter = NULL;
	service.is_open = false;
	service.is_paused = false;
	if (kind == FORK_BY_LIBC && !seccomp_is_expected())
		service.obstacle = NULL;
}

static void lifetime_enter_child(void)
{
	if (!anchor_is_held())
		lifetime_anchor_here();
}

STARTUP_LAYER static void lifetime_init(void)
{
	static const struct fork_hooks hooks = { .prepare = lifetime_before_fork,
						 .recover = lifetime_recover,
						 .child = lifetime_enter_child };

	fork_register(FORK_SERVICE, &hooks);
	lifetime.has_exit_key =
		!LIBC(pthread_key_create)(&lifetime.exit_key, lifetime_thread_exits);
	lifetime_anchor_here();
}

UNLOAD_THREADS static void lifetime_unload(void)
{
	if (!loader_is_unloading())
		return;
	lock_acquire(&lifetime.lock);
	lifetime.absences++;
	lifetime_dismiss(NEVER, true);
	anchor_unload();
	if (lifetime.has_exit_key)
		LIBC(pthread_key_delete)(lifetime.exit_key);
	lock_release(&lifetime.lock);
}
