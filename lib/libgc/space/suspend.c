/* SPDX-License-Identifier: MIT */
/* A stopped thread waits on a futex inside its handler, under the registers that the kernel saved. */
#include "libgc/space/suspend.h"

#include <signal.h>
#include <string.h>

#include "base/kernel/clock.h"
#include "base/kernel/sys.h"
#include "libgc/space/mutator.h"

/* A thread that is to be suspended is signalled again after the first of these, and then ever less often. */
#define RESEND_FIRST (50 * MICROSECOND)
#define RESEND_LAST (2 * MILLISECOND)

static bool has_handler;
static unsigned int stops; /* the program may collect inside a stop of its own */

bool suspend_is_in_force(void)
{
	cells_assert_locked();
	mutator_for_each(mutator) {
		if (mutator->suspension != SUSPENSION_NONE)
			return true;
	}
	return false;
}

static void suspend_handle(UNUSED int number)
{
	struct cells_mutator *self = mutator_current();

	if (!self || self->gc.state != GC_RUNNING)
		return;
	if (cells.world.is_stopping) {
		mutator_set_top(self, __builtin_frame_address(0));
		gc_mutator_park(&self->gc);
		gc_mutator_unpark(&self->gc);
	}
	mutator_poll();
}

static void suspend_install(void)
{
	struct sigaction action = { .sa_handler = suspend_handle, .sa_flags = SA_RESTART };

	/* sigfillset() would leave out the signal that cancels a thread, which would then run on. */
	memset(&action.sa_mask, 0xff, sizeof(action.sa_mask));
	if (!has_handler && sigaction(cells.world.signal, &action, NULL))
		message_abort("cannot stop threads with signal %d: %s", cells.world.signal,
			      message_error(-errno));
	has_handler = true;
}

void suspend_admit(bool has_others)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, cells.world.signal);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
	if (has_others)
		suspend_install();
}

void fallow_cells_set_signal(int number)
{
	cells.world.signal = number;
}

static bool suspend_concerns(const struct cells_mutator *mutator)
{
	return &mutator->cache != fallow_cells_cache && !mutator->gc.is_blocking;
}

static void suspend_notify(enum cells_thread_event event)
{
	mutator_for_each(mutator) {
		if (suspend_concerns(mutator))
			cells.client->notify_of_thread(event, mutator->thread);
	}
}

void fallow_cells_stop_threads(void)
{
	if (stops++)
		return;
	if (mutator_current())
		gc_mutator_park(&mutator_current()->gc);
	else if (!list_is_empty(&cells.world.mutators))
		suspend_install();
	gc_world_request_stop(&cells.world);
	suspend_notify(CELLS_THREAD_STOPPED);
	gc_world_await_stop(&cells.world);
}

void fallow_cells_resume_threads(void)
{
	if (--stops)
		return;
	gc_world_resume(&cells.world);
	if (mutator_current())
		mutator_update_state(mutator_current());
	suspend_notify(CELLS_THREAD_RESUMED);
}

static struct cells_mutator *suspend_find(pthread_t thread)
{
	cells_assert_locked();
	mutator_for_each(mutator) {
		if (pthread_equal(mutator->thread, thread))
			return mutator;
	}
	return NULL;
}

enum suspend_answer {
	SUSPEND_NOT_ATTACHED,
	SUSPEND_AWAITED,
	SUSPEND_DONE,
};

static enum suspend_answer suspend_ask(pthread_t thread, bool is_first)
{
	struct cells_mutator *mutator = suspend_find(thread);

	if (!mutator)
		return SUSPEND_NOT_ATTACHED;
	if (is_first && mutator->suspension == SUSPENSION_NONE)
		mutator->suspension = SUSPENSION_WANTED;
	if (mutator->suspension != SUSPENSION_WANTED || !suspend_concerns(mutator))
		return SUSPEND_DONE;
	/* The sending thread need not be attached. */
	suspend_install();
	return gc_mutator_signal(&mutator->gc) ? SUSPEND_AWAITED : SUSPEND_DONE;
}

/* The lock is not held meanwhile: the thread may have to get through it first. */
bool fallow_cells_suspend(pthread_t thread)
{
	_Atomic unsigned int asleep = 0;
	enum suspend_answer answer;

	for (uint64_t wait = RESEND_FIRST;; wait = size_min(2 * wait, RESEND_LAST)) {
		fallow_cells_lock();
		answer = suspend_ask(thread, wait == RESEND_FIRST);
		fallow_cells_unlock();
		if (answer != SUSPEND_AWAITED)
			break;
		sys_futex_wait(&asleep, 0, clock_now() + wait);
	}
	mutator_poll();
	return answer == SUSPEND_DONE;
}

void fallow_cells_unsuspend(pthread_t thread)
{
	struct cells_mutator *mutator = suspend_find(thread);

	if (mutator &&
	    atomic_exchange(&mutator->suspension, SUSPENSION_NONE) == SUSPENSION_IN_FORCE)
		sys_futex_wake(&mutator->suspension);
}

bool fallow_cells_is_suspended(pthread_t thread)
{
	const struct cells_mutator *mutator = suspend_find(thread);

	return mutator && mutator->suspension != SUSPENSION_NONE;
}
