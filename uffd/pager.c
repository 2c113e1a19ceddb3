/* SPDX-License-Identifier: MIT */
/*
 * The pager's life, and the requests that the host's threads make of it.
 *
 * The pager must never be a process's last thread: it would keep the process alive, or run exit()
 * with none of the host's descriptors. So one host thread anchors it, and stops it on the way out.
 * That is the thread that loaded the library or forked, and after it whichever next starts a pager.
 */
#include "uffd/pager.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>

#include "base/counters.h"
#include "base/fork.h"
#include "base/loader.h"
#include "base/lock.h"
#include "base/probe.h"
#include "base/seccomp.h"
#include "base/settings.h"
#include "base/startup.h"
#include "uffd/crew.h"
#include "uffd/worker.h"

#define NOT_NEEDED "the heap has not needed a pager"

enum pager_state {
	PAGER_UNSTARTED,
	PAGER_RUNNING,
	PAGER_REFUSED,
};

static struct {
	_Atomic(enum pager_state) state;
	const char *_Atomic refusal;

	/* Held to start or stop the worker. Its holder allocates, so fork does not wait for it. */
	struct lock lock;
	pthread_key_t anchor;
	bool has_anchor_key;
	bool anchored;
	void (*_Atomic release)(void);
} pager;

struct pager_status pager_status = { FALLOW_PAGER_OFF, NOT_NEEDED };

bool pager_is_unstarted(void)
{
	return relaxed_load(&pager.state) == PAGER_UNSTARTED &&
	       settings.pager != SETTINGS_PAGER_OFF;
}

bool pager_is_running(void)
{
	return relaxed_load(&pager.state) == PAGER_RUNNING;
}

static void pager_anchor_here(void)
{
	pager.anchored = pager.has_anchor_key && !pthread_setspecific(pager.anchor, &pager);
	helper_anchor_here();
}

static void pager_anchor_exits(void *unused)
{
	(void)unused;
	fork_notice();
	lock_acquire(&pager.lock);
	pager.anchored = false;
	if (pager_is_running()) {
		worker_stop();
		relaxed_store(&pager.state, PAGER_UNSTARTED);
		pager_publish();
	}
	lock_release(&pager.lock);
	if (pager.release)
		pager.release();
}

bool pager_hold_anchor(void (*release)(void))
{
	bool anchored;

	lock_acquire(&pager.lock);
	pager.release = release;
	if (!pager.anchored)
		pager_anchor_here();
	anchored = pager.anchored;
	lock_release(&pager.lock);
	return anchored;
}

/* Returns why there will be no pager, or NULL. */
static const char *pager_launch(void)
{
	struct mode_choice choice = mode_allowed();

	if (choice.mode == FALLOW_PAGER_OFF)
		return choice.reason;
	/* The pager would inherit it, and at that priority would hold up the host's mmap(). */
	if (!seccomp_is_active() && sched_getscheduler(0) == SCHED_IDLE)
		return "the thread that needed a pager runs at idle priority";
	if (!pager.anchored)
		pager_anchor_here();
	if (!pager.anchored || fork_arm() || worker_start(choice))
		return "a thread could not be started";
	return NULL;
}

void pager_start(void)
{
	int saved_errno = errno;

	/* Starting a thread allocates, and so comes back here with the lock held. */
	if (!fork_is_known_to_libc() || loader_is_locked_here() || !lock_try(&pager.lock))
		return;
	if (pager_is_unstarted()) {
		const char *refusal = pager_launch();

		relaxed_store(&pager.refusal, refusal);
		relaxed_store(&pager.state, refusal ? PAGER_REFUSED : PAGER_RUNNING);
		pager_publish();
	}
	lock_release(&pager.lock);
	errno = saved_errno;
}

enum fallow_pager_mode pager_mode(const char **reason)
{
	struct mode_choice choice = { FALLOW_PAGER_OFF, relaxed_load(&pager.refusal) };

	if (pager_is_running())
		choice = worker_mode();
	else if (settings.pager == SETTINGS_PAGER_OFF)
		choice = mode_allowed();
	else if (!choice.reason && !fork_is_known_to_libc())
		choice.reason = "the process was forked behind the C library's back";
	else if (!choice.reason)
		choice.reason = NOT_NEEDED;
	*reason = choice.reason;
	return choice.mode;
}

/* Another thread may store what it saw earlier, but then it looks again too. */
void pager_publish(void)
{
	for (;;) {
		const char *reason;
		const enum fallow_pager_mode mode = pager_mode(&reason);

		if (mode == pager_status.mode && reason == pager_status.reason)
			return;
		pager_status.mode = mode;
		pager_status.reason = reason;
	}
}

void pager_time_fault(const char *address, uint64_t since)
{
	const uint64_t taken = clock_now() - since;

	counter_add(COUNTER_PAGER_FAULT_NS, taken);
	counter_raise(COUNTER_PAGER_LONGEST_FAULT_NS, taken);
	PROBE2(pager_fault, address, taken);
}

/* The allocation that brings the pager to life posts before it starts. */
static void pager_post(const struct request *request)
{
	if (pager_is_running() || pager_is_unstarted())
		mailbox_post(&worker_mailbox, request);
}

void pager_fill(struct span units, const struct target *target)
{
	const struct request request = request_to_fill(units, target, sched_getcpu(), clock_now());

	pager_post(&request);
}

void pager_prefault(struct span pages)
{
	pager_post(&(struct request){ .kind = REQUEST_PREFAULT, .span = pages });
}

void pager_watch(struct span units, const struct target *target, size_t written_before)
{
	pager_post(&(struct request){
		.kind = REQUEST_WATCH,
		.span = units,
		.target = target,
		.written_before = written_before,
	});
}

void pager_forget(struct span span)
{
	/* The chore is about to return these pages, and other crews go on filling while it runs. */
	if (worker_is_current())
		crews_forget(span);
	pager_post(&(struct request){ .kind = REQUEST_FORGET, .span = span });
}

void pager_sample(struct span span)
{
	if (pager_is_running())
		mailbox_post(&worker_mailbox,
			     &(struct request){ .kind = REQUEST_SAMPLE, .span = span });
}

void pager_wake(void)
{
	mailbox_ring(&worker_mailbox);
}

static void pager_lock(void)
{
	lock_acquire(&worker_mailbox.lock);
}

static void pager_unlock(void)
{
	lock_release(&worker_mailbox.lock);
}

static void pager_enter_child(void)
{
	lock_break(&pager.lock);
	relaxed_store(&pager.state, PAGER_UNSTARTED);
	relaxed_store(&pager.refusal, NULL);
	worker_reset_in_child();
	/* Setting the key might allocate, which must wait: the thread that starts a pager will. */
	pager.anchored = pager.has_anchor_key && pthread_getspecific(pager.anchor);
	pager_publish();
	helper_anchor_here();
}

STARTUP_LAYER static void pager_init(void)
{
	static const struct fork_hooks hooks = { pager_lock, pager_unlock, pager_enter_child };

	fork_register(FORK_PAGER, &hooks);
	pager.has_anchor_key = !pthread_key_create(&pager.anchor, pager_anchor_exits);
	pager_anchor_here();
	if (settings.pager == SETTINGS_PAGER_OFF)
		pager_publish();
}
