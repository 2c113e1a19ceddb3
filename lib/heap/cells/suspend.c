/* SPDX-License-Identifier: MIT */
/* A stopped thread waits on a futex inside its handler, under the registers that the kernel saved. */
#include "heap/cells/suspend.h"

#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/sys.h"
#include "heap/cells/mutator.h"

#define PATIENCE (10 * SECOND)

static struct {
	int signal;
	bool has_handler;
	_Atomic unsigned int running; /* threads that have yet to stop */
	_Atomic unsigned int resumptions;
} suspend = { .signal = SIGPWR };

static void suspend_handle(int number)
{
	struct mutator *self = mutator_current();
	unsigned int resumptions;

	(void)number;
	if (!self || !atomic_exchange(&self->must_stop, false))
		return;
	resumptions = suspend.resumptions;
	self->top = __builtin_frame_address(0);
	if (--suspend.running == 0)
		sys_futex_wake(&suspend.running);
	while (suspend.resumptions == resumptions)
		sys_futex_wait(&suspend.resumptions, resumptions, NEVER);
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

static void suspend_signal(struct mutator *mutator)
{
	int error;

	/* The collecting thread need not be attached. */
	suspend_install();
	suspend.running++;
	mutator->must_stop = true;
	error = (int)sys_call(SYS_tgkill, getpid(), mutator->id, suspend.signal);
	if (!error)
		return;
	if (error != -ESRCH)
		message_abort("cannot stop thread %d: %s", (int)mutator->id, message_error(error));
	/* It has gone without running its destructors. */
	suspend.running--;
	mutator->must_stop = false;
	mutator->top = NULL;
}

static void suspend_complain(void)
{
	mutator_for_each(mutator) {
		if (mutator->must_stop)
			message_warn("the collector is waiting for thread %d to take signal %d",
				     (int)mutator->id, suspend.signal);
	}
}

void fallow_cells_stop_threads(void)
{
	uint64_t deadline = clock_now() + PATIENCE;

	mutator_for_each(mutator) {
		if (&mutator->cache != fallow_cells_cache && !mutator->is_blocked)
			suspend_signal(mutator);
	}
	for (unsigned int running; (running = suspend.running);) {
		if (clock_now() >= deadline) {
			suspend_complain();
			deadline = NEVER;
		}
		sys_futex_wait(&suspend.running, running, deadline);
	}
}

void fallow_cells_resume_threads(void)
{
	suspend.resumptions++;
	if (suspend.has_handler)
		sys_futex_wake_all(&suspend.resumptions);
}
