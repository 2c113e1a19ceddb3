// SPDX-License-Identifier: MIT
/*
 * The cold service: the one thread that takes pages away and brings them back, and its lifetime. Any
 * thread of the host's may be waiting for it, holding any lock. So it waits for none, and reads
 * nothing that malloc has handed out.
 */
#include "service/service.h"
#include <signal.h>
#include <sys/signalfd.h>

#include "base/files/io.h"
#include "base/loader/startup.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "cold/budget.h"
#include "cold/compressor.h"
#include "cold/cow.h"
#include "cold/quarantine.h"
#include "cold/refcount.h"
#include "cold/registration.h"
#include "cold/restore.h"
#include "cold/scanner.h"
#include "cold/source.h"
#include "cold/spill.h"
#include "region/adoption.h"
#include "service/supervisor.h"
#include "store/codec.h"
#include "store/ring.h"
#include "uffd/mode.h"

/* It looks this often for a request to trim, at a fork in progress, and at a write. */
#define SLEEP_MAX (100 * MILLISECOND)
#define SLEEP_WHILE_FORKING MILLISECOND
#define SLEEP_WHILE_WRITING (200 * MICROSECOND)

/* Lets one thread at a time own the flag REGISTRATION_FORKING. */
static struct lock fork_lock = LOCK_INITIALIZER(RANK_COLD_FORK);

/*
 * The C library changes a process's user or groups by sending each thread the second real-time signal,
 * whose handler reads the caller's stack and list of groups. Those may be cold, so the service blocks
 * the signal until nothing is away. That takes bare system calls: the library's would leave it out.
 */
static const uint64_t setxid = UINT64_C(1) << __SIGRTMIN;

static void cold_service_mask_setxid(int how)
{
	sys_call(SYS_rt_sigprocmask, how, &setxid, NULL, sizeof(setxid));
}

static bool cold_service_has_setxid(void)
{
	static uint64_t next_look;
	const uint64_t now = clock_now();
	uint64_t pending = 0;

	if (now < next_look)
		return false;
	next_look = now + MILLISECOND;
	sys_call(SYS_rt_sigpending, &pending, sizeof(pending));
	return pending & setxid;
}

static void cold_service_release(struct fault_service *faults, struct cold_range *range)
{
	range->was_full = false;
	while (range->is_withheld) {
		const bool is_delayed = clock_now() < range->release_after;
		const int result = restore_range(range);

		quarantine_tidy(range);
		faults_note_try(faults, result				  ? result :
					range->is_withheld && !is_delayed ? -EAGAIN :
									    0);
		if (!faults_step(faults) && is_delayed)
			clock_sleep(SLEEP_WHILE_FORKING);
	}
}

static void cold_service_release_all(struct fault_service *faults)
{
	const uint64_t began = clock_now();

	registration.is_ending = true;
	for_each_cold_range(range)
		cold_service_release(faults, range);
	registration.is_ending = false;
	ASSERT(!(registration.withheld & ~REGISTRATION_FORKING));
	cold_budget_charge(clock_now() - began);
}

static void cold_service_urgent(struct fault_service *faults)
{
	if (registration.withheld > REGISTRATION_FORKING)
		cold_service_release_all(faults);
	if (cold_service_has_setxid()) {
		cold_service_release_all(faults);
		cold_service_mask_setxid(SIG_UNBLOCK);
		cold_service_mask_setxid(SIG_BLOCK);
	}
}

static uint64_t cold_service_idle(UNUSED struct fault_service *faults)
{
	const uint64_t deadline = registration.withheld & REGISTRATION_FORKING ?
					  clock_now() + SLEEP_WHILE_FORKING :
					  scanner_step();
	const uint64_t longest = cold_store_step() ? SLEEP_WHILE_WRITING : SLEEP_MAX;

	return clock_earlier(deadline, clock_now() + longest);
}

static void cold_service_fail(UNUSED struct fault_service *faults, int error)
{
	message_abort_plainly("cannot bring cold pages back: ", message_error(error), NULL);
}

static int cold_service_open(struct fault_service *faults)
{
	static const struct page_source source = { .fault = cold_source_fault,
						   .answered = cold_source_answered,
						   .changed = cold_source_changed,
						   .urgent = cold_service_urgent,
						   .read_ahead = cold_source_read_ahead,
						   .idle = cold_service_idle,
						   .fail = cold_service_fail,
						   .retry_limit = RETRY_LONG,
						   .counter = COUNTER_COLD_FAULTS };
	int result = faults_open(faults, &source, UFFD_WITH_CHANGES);

	cold_service_mask_setxid(SIG_BLOCK);
	faults->extra_fd = (int)sys_call(SYS_signalfd4, -1, &setxid, sizeof(setxid), SFD_CLOEXEC);
	if (!result && supervisor_pagemap() < 0)
		result = supervisor_pagemap();
	if (result || (result = compressor_open()))
		return result;
	registration.runs = 0;
	spill_open();
	cold_source_init(faults);
	cold_budget_init();
	scanner_init();
	return 0;
}

static void cold_service_complain(int result)
{
	message_warn("FALLOW_COLD is off: its thread could not be set up: %s%s",
		     message_error(result),
		     result == -EPERM || result == -EACCES ?
			     "; a program that gives up root must first grow its heap past 8 MiB" :
			     "");
	/* The state changes only now, since whoever reads it is told to look for the message. */
	adoption_control.state = ADOPTION_IMPOSSIBLE;
}

static void cold_service_run(struct service_thread *thread)
{
	struct fault_service *faults = container_of(thread, struct fault_service, thread);
	const int result = cold_service_open(faults);

	if (result) {
		cold_service_complain(result);
	} else {
		adoption_control.state = ADOPTION_RUNNING;
		faults_serve(faults);
		cold_service_release_all(faults);
		for_each_cold_range(range) {
			quarantine_tidy(range);
			adoption_end(range->start);
		}
		adoption_control.state = ADOPTION_STOPPED;
	}
	cold_store_close();
	spill_close();
	compressor_close();
	cold_range_close_all();
	faults_close(faults);
	if (faults->extra_fd >= 0)
		io_close(faults->extra_fd);
	cold_service_mask_setxid(SIG_UNBLOCK);
}

/* Why the process cannot have cold pages, with the remedy; or NULL. */
static const char *cold_service_find_obstacle(void)
{
	struct mode_outlook outlook;

	if (settings.pager == SETTINGS_PAGER_OFF || settings.pager == SETTINGS_PAGER_THREAD)
		return "it needs userfaultfd, which FALLOW_PAGER rules out; set that to uffd";
	outlook = fallow_pager_probe();
	if (outlook.faults_error)
		return "it needs a userfaultfd for kernel faults; run as root, or with CAP_SYS_PTRACE or "
		       "access to /dev/userfaultfd, or set vm.unprivileged_userfaultfd=1";
	if (outlook.uffd_error)
		return "it needs UFFDIO_MOVE, from Linux 6.8";
	if (!outlook.can_move)
		return "a seccomp filter might kill on userfaultfd; if it allows that, set FALLOW_PAGER=uffd";
	return NULL;
}

static void cold_service_prepare(void)
{
	static atomic_flag is_prepared = ATOMIC_FLAG_INIT;
	struct fallow_error error;
	const char *obstacle;

	if (atomic_flag_test_and_set(&is_prepared))
		return;
	obstacle = cold_service_find_obstacle();
	if (!obstacle && codec_load(&error))
		obstacle = error.message;
	if (!obstacle && settings.cold_directory.text)
		ring_load();
	if (obstacle)
		message_warn("FALLOW_COLD is off: %s", obstacle);
	adoption_control.state = obstacle ? ADOPTION_IMPOSSIBLE : ADOPTION_STOPPED;
}

static void cold_service_mention_directory(void)
{
	static atomic_flag is_mentioned = ATOMIC_FLAG_INIT;

	if (!atomic_flag_test_and_set(&is_mentioned))
		message_warn("ignoring FALLOW_COLD_DIR: it needs FALLOW_COLD too");
}

static enum service_need cold_service_need(void)
{
	const enum adoption_state state = adoption_control.state;

	return service_is_open() && (state == ADOPTION_STOPPED || state == ADOPTION_RUNNING) ?
		       SERVICE_RESIDENT :
		       SERVICE_IDLE;
}

static void cold_service_start(struct service_thread *thread)
{
	int result;

	if (service_thread_has_finished(thread))
		service_thread_join(thread);
	if (thread->is_started || adoption_control.state != ADOPTION_STOPPED)
		return;
	*thread = (struct service_thread){ .name = "fallow-cold", .run = cold_service_run };
	/* In the host's table its userfaultfd could be closed, and pages would turn to zeros. */
	result = role_current == ROLE_SERVICE ? service_thread_start(thread) : -EMFILE;
	if (result)
		cold_service_complain(result);
}

/* The supervisor gives the warnings: the service could block on standard error, or in printf(). */
static uint64_t cold_service_tend(void)
{
	static bool has_warned;
	const int error = spill_first_error ? atomic_exchange(&spill_first_error, 0) : 0;

	if (service_is_open())
		cold_service_start(&registration.faults.thread);
	if (error)
		message_warn(
			"FALLOW_COLD_DIR: cannot write there: %s; cold pages stay in memory meanwhile",
			message_error(error));
	if (refcount_lacks_method && !has_warned) {
		has_warned = true;
		message_warn(
			"FALLOW_COLD: no page goes cold while neither MADV_COLLAPSE nor mbind can show "
			"that the kernel has let go of it; allow this process huge pages");
	}
	return NEVER;
}

/* Restores everything. The wake page stays, since a forking thread may be about to touch it. */
static void cold_service_stop(void)
{
	faults_stop(&registration.faults);
}

/* Before a fork(). Returns once nothing is away, and a child would get all of the heap. */
static void cold_service_pause(void)
{
	fork_take_lock(&fork_lock);
	/* Should waking fail, the thread wakes by itself soon. */
	if (atomic_fetch_or(&registration.withheld, REGISTRATION_FORKING))
		faults_wake(&registration.faults);
	for (unsigned int withheld; (withheld = registration.withheld) != REGISTRATION_FORKING;)
		sys_futex_wait(&registration.withheld, withheld, NEVER);
	cow_prepare_fork();
}

static void cold_service_resume(void)
{
	cow_note_fork();
	registration.withheld &= ~REGISTRATION_FORKING;
	lock_release_after_fork(&fork_lock);
}

/* Aborts a child that was made in some other way than fork() while pages were away. */
static void cold_service_vet_child(UNUSED enum fork_kind kind)
{
	if (registration.withheld & ~REGISTRATION_FORKING)
		message_abort_plainly(
			"this process was forked behind the C library's back, and lacks its "
			"parent's cold pages; call fork(), or unset FALLOW_COLD",
			NULL);
}

static void cold_service_recover(UNUSED enum fork_kind kind)
{
	const enum adoption_state state = adoption_control.state;

	lock_init(&fork_lock, RANK_COLD_FORK);
	registration = (struct registration){ 0 };
	adoption_control =
		(struct adoption_control){ .state = state == ADOPTION_RUNNING ? ADOPTION_STOPPED :
										state };
	cold_range_reset_in_child();
	quarantine_reset_in_child();
	cow_reset_in_child();
	compressor_reset_in_child();
	cold_store_reset_in_child();
	spill_reset_in_child();
}

STARTUP_LAYER static void cold_service_init(void)
{
	static const struct service_client client = { .prepare = cold_service_prepare,
						      .need = cold_service_need,
						      .tend = cold_service_tend,
						      .stop = cold_service_stop };
	static const struct service_client idle = { .prepare = cold_service_mention_directory,
						    .need = cold_service_need };
	static const struct fork_hooks hooks = { .prepare = cold_service_pause,
						 .parent = cold_service_resume,
						 .recover = cold_service_recover,
						 .child = cold_service_resume };
	static const struct fork_hooks vetting = { .recover = cold_service_vet_child };

	if (settings.cold != NEVER) {
		cow_init();
		fork_register(FORK_COLD, &hooks);
		fork_register(FORK_COLD_CHILD, &vetting);
		service_register(SERVICE_COLD, &client);
	} else if (settings.cold_directory.text) {
		service_register(SERVICE_COLD, &idle);
	}
}
