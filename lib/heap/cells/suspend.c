/* SPDX-License-Identifier: MIT */
/* A stopped thread waits on a futex inside its handler, under the registers that the kernel saved. */
#include "heap/cells/suspend.h"

#include <signal.h>
#include <string.h>

#include "base/kernel/clock.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "heap/cells/stacks.h"
#include "heap/cells/state.h"

#define PATIENCE (10 * SECOND)

/* A signal is sent again after this long, and then ever less often. */
#define RESEND_FIRST (2 * MILLISECOND)
#define RESEND_LAST (100 * MILLISECOND)

#define SUSPENSION_POLL (50 * MICROSECOND)

static struct {
	int signal;
	bool has_handler;
	_Atomic unsigned int running; /* threads that have yet to stop */
	_Atomic unsigned int resumptions;
} suspend = { .signal = SIGPWR };

/* The thread's top is set. */
static void *suspend_sit_out(void *mutator)
{
	struct mutator *self = mutator;
	unsigned int wanted = SUSPENSION_WANTED;

	if (!atomic_compare_exchange_strong(&self->suspension, &wanted, SUSPENSION_IN_FORCE))
		return NULL;
	while (self->suspension == SUSPENSION_IN_FORCE)
		sys_futex_wait(&self->suspension, SUSPENSION_IN_FORCE, NEVER);
	return NULL;
}

/* Collections go on meanwhile, so it must be in the middle of nothing that they need. */
void suspend_self(void)
{
	const uint64_t all = UINT64_MAX;
	uint64_t blocked = 0;

	if (lock_any_is_held())
		return;
	sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &blocked, sizeof(all));
	mutator_call_parked(suspend_sit_out, mutator_current());
	sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof(blocked));
}

bool suspend_is_in_force(void)
{
	mutator_for_each(mutator) {
		if (mutator->suspension != SUSPENSION_NONE)
			return true;
	}
	return false;
}

static void suspend_stop(struct mutator *self, char *top)
{
	const unsigned int resumptions = suspend.resumptions;

	stacks_note_top(self, top);
	if (--suspend.running == 0)
		sys_futex_wake(&suspend.running);
	while (suspend.resumptions == resumptions)
		sys_futex_wait(&suspend.resumptions, resumptions, NEVER);
}

static void suspend_handle(int number)
{
	struct mutator *self = mutator_current();

	(void)number;
	if (self && atomic_exchange(&self->must_stop, false))
		suspend_stop(self, __builtin_frame_address(0));
	if (self && !self->is_blocked)
		suspend_poll();
}

static void suspend_install(void)
{
	struct sigaction action = { .sa_handler = suspend_handle, .sa_flags = SA_RESTART };

	/* sigfillset() would leave out the signal that cancels a thread, which would then run on. */
	memset(&action.sa_mask, 0xff, sizeof(action.sa_mask));
	if (!suspend.has_handler && sigaction(suspend.signal, &action, NULL))
		message_abort("cannot stop threads with signal %d: %s", suspend.signal,
			      message_error(-errno));
	suspend.has_handler = true;
}

void suspend_admit(bool has_company)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, suspend.signal);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
	if (has_company)
		suspend_install();
}

void fallow_cells_set_signal(int number)
{
	suspend.signal = number;
}

/* False if the thread has gone without running its destructors. A full queue only loses the signal. */
static bool suspend_signal(const struct mutator *mutator)
{
	int error;

	/* The sending thread need not be attached. */
	suspend_install();
	error = (int)sys_call(SYS_tgkill, getpid(), mutator->id, suspend.signal);
	if (error && error != -ESRCH && error != -EAGAIN)
		message_abort("cannot stop thread %d: %s", (int)mutator->id, message_error(error));
	return error != -ESRCH;
}

static void suspend_urge(struct mutator *mutator)
{
	const bool is_suspended = mutator->suspension == SUSPENSION_IN_FORCE;

	if ((!is_suspended && suspend_signal(mutator)) ||
	    !atomic_exchange(&mutator->must_stop, false))
		return;
	suspend.running--;
	if (!is_suspended)
		mutator->top = NULL;
}

static bool suspend_concerns(const struct mutator *mutator)
{
	return &mutator->cache != fallow_cells_cache && !mutator->is_blocked;
}

static void suspend_complain(void)
{
	mutator_for_each(mutator) {
		if (mutator->must_stop)
			message_warn("the collector is waiting for thread %d to take signal %d",
				     (int)mutator->id, suspend.signal);
	}
}

/* Returns whether all have stopped. */
static bool suspend_await(uint64_t deadline)
{
	for (unsigned int running; (running = suspend.running) && clock_now() < deadline;)
		sys_futex_wait(&suspend.running, running, deadline);
	return !suspend.running;
}

void fallow_cells_stop_threads(void)
{
	uint64_t complain_at = clock_now() + PATIENCE;

	mutator_for_each(mutator) {
		if (!suspend_concerns(mutator))
			continue;
		suspend.running++;
		mutator->must_stop = true;
		suspend_urge(mutator);
		cells.client->hear_of_thread(CELLS_THREAD_STOPPED, mutator->thread);
	}
	/* A thread may have taken the signal itself, as in sigwait(). */
	for (uint64_t wait = RESEND_FIRST; !suspend_await(clock_now() + wait);
	     wait = size_min(2 * wait, RESEND_LAST)) {
		if (clock_now() >= complain_at) {
			suspend_complain();
			complain_at = NEVER;
		}
		mutator_for_each(mutator) {
			if (mutator->must_stop)
				suspend_urge(mutator);
		}
	}
}

void fallow_cells_resume_threads(void)
{
	suspend.resumptions++;
	if (suspend.has_handler)
		sys_futex_wake_all(&suspend.resumptions);
	mutator_for_each(mutator) {
		if (suspend_concerns(mutator))
			cells.client->hear_of_thread(CELLS_THREAD_RESUMED, mutator->thread);
	}
}

static struct mutator *suspend_find(pthread_t thread)
{
	mutator_for_each(mutator) {
		if (pthread_equal(mutator->thread, thread))
			return mutator;
	}
	return NULL;
}

enum suspend_answer {
	SUSPEND_NOT_ATTACHED,
	SUSPEND_AWAITED,
	SUSPEND_SETTLED,
};

static enum suspend_answer suspend_ask(pthread_t thread, bool is_first)
{
	struct mutator *mutator = suspend_find(thread);

	if (!mutator)
		return SUSPEND_NOT_ATTACHED;
	if (is_first && mutator->suspension == SUSPENSION_NONE)
		mutator->suspension = SUSPENSION_WANTED;
	return mutator->suspension == SUSPENSION_WANTED && suspend_concerns(mutator) &&
			       suspend_signal(mutator) ?
		       SUSPEND_AWAITED :
		       SUSPEND_SETTLED;
}

/* The lock is not held meanwhile: the thread may have to get through it first. */
bool fallow_cells_suspend(pthread_t thread)
{
	_Atomic unsigned int asleep = 0;
	enum suspend_answer answer;

	for (uint64_t wait = SUSPENSION_POLL;; wait = size_min(2 * wait, RESEND_FIRST)) {
		fallow_cells_lock();
		answer = suspend_ask(thread, wait == SUSPENSION_POLL);
		fallow_cells_unlock();
		if (answer != SUSPEND_AWAITED)
			break;
		sys_futex_wait(&asleep, 0, clock_now() + wait);
	}
	suspend_poll();
	return answer == SUSPEND_SETTLED;
}

void fallow_cells_unsuspend(pthread_t thread)
{
	struct mutator *mutator = suspend_find(thread);

	if (mutator &&
	    atomic_exchange(&mutator->suspension, SUSPENSION_NONE) == SUSPENSION_IN_FORCE)
		sys_futex_wake(&mutator->suspension);
}

bool fallow_cells_is_suspended(pthread_t thread)
{
	const struct mutator *mutator = suspend_find(thread);

	return mutator && mutator->suspension != SUSPENSION_NONE;
}
