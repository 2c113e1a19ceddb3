/* SPDX-License-Identifier: MIT */
/* The collector's helper threads. They leave when idle, so they never keep a process alive. */
#include "heap/workers.h"

#include "base/clock.h"
#include "base/fork.h"
#include "base/helper.h"
#include "base/loader.h"
#include "base/lock.h"
#include "base/proc.h"
#include "base/seccomp.h"
#include "base/settings.h"
#include "base/startup.h"
#include "base/sys.h"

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
} workers;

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

static void workers_serve(struct helper *helper)
{
	uint64_t deadline = clock_now() + LINGER;
	unsigned int served = 0;

	(void)helper;
	pthread_detach(pthread_self());
	lock_acquire(&workers.lock);
	while (clock_now() < deadline) {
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
	static struct helper helper = { .name = "fallow-marker",
					.run = workers_serve,
					.shares_descriptors = true };
	size_t hired = 0;

	if (missing && fork_is_known_to_libc() && !seccomp_has_tightened() &&
	    !loader_is_locked_here() && !fork_arm()) {
		while (hired < missing && !helper_start(&helper))
			hired++;
	}
	lock_acquire(&workers.lock);
	workers.alive -= missing - hired;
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

static void workers_enter_child(void)
{
	workers = (typeof(workers)){ 0 };
}

STARTUP_LAYER static void workers_init(void)
{
	static const struct fork_hooks hooks = { .child = workers_enter_child };

	fork_register(FORK_WORKERS, &hooks);
}
