/* SPDX-License-Identifier: MIT */
/* The markers: a client of the service. They run the host's callbacks, and so share its descriptors. */
#include "heap/workers.h"

#include "base/kernel/clock.h"
#include "base/kernel/proc.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/loader/startup.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "base/threads/lock.h"
#include "service/lifetime.h"
#include "service/thread.h"

#define WORKERS_DEFAULT_MAX 8
#define LINGER SECOND

static struct {
	struct lock lock;
	_Atomic unsigned int bell;
	_Atomic unsigned int running; /* helpers that are in the job */
	bool is_taken;
	struct workers_job *job; /* while helpers may join */
	size_t wanted;
	size_t joined;
	size_t alive;
	bool are_dismissed;
	_Atomic size_t unjoined;
} workers;

/* Any is started under the service's lock, and joined by the supervisor. */
static struct service_thread markers[WORKERS_MAX];

/* Returns with the lock held. */
static void workers_join(void)
{
	struct workers_job *job = workers.job;
	size_t index = ++workers.joined;

	workers.running++;
	lock_release(&workers.lock);
	job->run(job, index);
	/* Pairs with the load in workers_close(), after which the job is gone. */
	if (--workers.running == 0)
		sys_futex_wake(&workers.running);
	lock_acquire(&workers.lock);
}

static void workers_serve(struct service_thread *thread)
{
	uint64_t deadline = clock_now() + LINGER;
	unsigned int served = 0;

	(void)thread;
	lock_acquire(&workers.lock);
	while (!workers.are_dismissed && clock_now() < deadline) {
		const unsigned int bell = workers.bell;

		if (workers.job && bell != served && workers.joined < workers.wanted) {
			served = bell;
			workers_join();
			deadline = clock_now() + LINGER;
			continue;
		}
		lock_release(&workers.lock);
		sys_futex_wait(&workers.bell, bell, deadline);
		lock_acquire(&workers.lock);
	}
	workers.alive--;
	lock_release(&workers.lock);
}

size_t workers_available(size_t most, size_t useful)
{
	if (most)
		return size_min(size_min(most, useful), WORKERS_MAX);
	if (useful == 1 || settings.pager == SETTINGS_PAGER_OFF || seccomp_has_tightened())
		return 1;
	return size_clamp(proc_allowed_cpus(), 1, size_min(useful, WORKERS_DEFAULT_MAX));
}

static void workers_hire(size_t missing)
{
	if (missing && !service_enter(SERVICE_TRY)) {
		for (size_t i = 0; missing && i < WORKERS_MAX; i++) {
			if (markers[i].is_started)
				continue;
			markers[i].name = "fallow-marker";
			markers[i].run = workers_serve;
			if (service_thread_start(&markers[i]))
				break;
			workers.unjoined++;
			missing--;
		}
		service_leave();
	}
	lock_acquire(&workers.lock);
	workers.alive -= missing;
	lock_release(&workers.lock);
}

bool workers_open(struct workers_job *job, size_t helpers)
{
	size_t missing;

	fork_notice();
	lock_acquire(&workers.lock);
	if (workers.is_taken) {
		lock_release(&workers.lock);
		return false;
	}
	missing = size_excess(helpers, workers.alive);
	workers.alive += missing;
	workers.is_taken = true;
	workers.job = job;
	workers.wanted = helpers;
	workers.joined = 0;
	workers.bell++;
	lock_release(&workers.lock);
	sys_futex_wake_all(&workers.bell);
	workers_hire(missing);
	return true;
}

void workers_close(void)
{
	lock_acquire(&workers.lock);
	workers.job = NULL;
	lock_release(&workers.lock);
	for (unsigned int running; (running = workers.running);)
		sys_futex_wait(&workers.running, running, NEVER);
	lock_acquire(&workers.lock);
	workers.is_taken = false;
	lock_release(&workers.lock);
}

void workers_run(struct workers_job *job, size_t count)
{
	const bool helped = count > 1 && workers_open(job, count - 1);

	job->run(job, 0);
	if (helped)
		workers_close();
}

static enum service_need workers_need(void)
{
	return workers.unjoined ? SERVICE_BUSY : SERVICE_IDLE;
}

static void workers_reap(bool wants_all)
{
	for (size_t i = 0; workers.unjoined && i < WORKERS_MAX; i++) {
		if (wants_all ? markers[i].is_started : service_thread_has_finished(&markers[i])) {
			service_thread_join(&markers[i]);
			workers.unjoined--;
		}
	}
}

static uint64_t workers_tend(void)
{
	workers_reap(false);
	return NEVER;
}

static void workers_set_dismissed(bool are_dismissed)
{
	lock_acquire(&workers.lock);
	workers.are_dismissed = are_dismissed;
	workers.bell += are_dismissed;
	lock_release(&workers.lock);
}

/* One that is in a job finishes that first. */
static void workers_stop(void)
{
	if (!workers.unjoined)
		return;
	workers_set_dismissed(true);
	sys_futex_wake_all(&workers.bell);
	workers_reap(true);
	workers_set_dismissed(false);
}

static void workers_recover(enum fork_kind kind)
{
	(void)kind;
	for (size_t i = 0; i < WORKERS_MAX; i++) {
		if (markers[i].is_started)
			markers[i].is_started = false;
	}
	/* A collection that a signal has interrupted goes on, and will close its job. */
	if (!lock_is_mine(&workers.lock))
		workers = (typeof(workers)){ 0 };
	workers.alive = 0;
	workers.unjoined = 0;
	workers.running = 0;
}

STARTUP_LAYER static void workers_init(void)
{
	static const struct fork_hooks hooks = { .recover = workers_recover };
	static const struct service_client client = { .need = workers_need,
						      .tend = workers_tend,
						      .stop = workers_stop };

	fork_register(FORK_WORKERS, &hooks);
	service_register(SERVICE_MARKERS, &client);
}
