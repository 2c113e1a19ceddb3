// SPDX-License-Identifier: MIT
/*
 * The cold service: the one thread that takes pages away and brings them back, and its lifetime. Any
 * thread of the host's may be waiting for it, holding any lock. So it waits for none, and reads
 * nothing that may be cold.
 */
#include "cold/service.h"

#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

#include "base/files/io.h"
#include "base/loader/library.h"
#include "base/loader/startup.h"
#include "base/settings.h"
#include "base/threads/handler.h"
#include "cold/budget.h"
#include "cold/compressor.h"
#include "cold/cow.h"
#include "cold/host.h"
#include "cold/obstacle.h"
#include "cold/pressure.h"
#include "cold/proxy.h"
#include "cold/quarantine.h"
#include "cold/registration.h"
#include "cold/request.h"
#include "cold/restore.h"
#include "cold/scanner.h"
#include "cold/source.h"
#include "cold/spill.h"
#include "region/adoption.h"
#include "service/anchor.h"
#include "service/bare.h"
#include "service/lifetime.h"
#include "store/ring.h"
#include "uffd/owners.h"

/* It looks this often for a request to trim, at a fork in progress, and at a write. */
#define SLEEP_MAX (100 * MILLISECOND)
#define SLEEP_WHILE_FORKING MILLISECOND
#define SLEEP_WHILE_WRITING (200 * MICROSECOND)

/* Nothing could wake a stand-in to end it: the waker would wait for an answer that never came. */
#define SLEEP_WHILE_STANDING_IN (30 * MICROSECOND)

/* Under critical pressure it takes up to so many steps before each message. */
#define URGENT_STEPS 64

/* Up to this, its thread leaves for a fork by a host that objects to threads. */
#define CHEAP_TO_RESTORE (8 * MIB)

#define START_PATIENCE (2 * SECOND)
#define SECOND_TRY_AFTER SECOND

struct inherit_fds cold_service_fds = { .device = -1 };

/* How a child's lasting thread has begun. */
enum heir_state {
	HEIR_NONE,
	HEIR_STARTING,
	HEIR_FAILED,
};

/* For starting the thread, once it has run. */
static _Atomic bool has_second_try;
static _Atomic uint64_t next_start;

static struct bare_thread stand_in;
static bool is_standing_in;
static _Atomic unsigned int heir_state;

/*
 * The C library changes a process's user or groups by sending each thread the second real-time signal,
 * whose handler reads the caller's stack and list of groups. Those may be cold, so the service blocks
 * the signal until nothing is away, unless a preload has seen to them. That takes bare system calls: the library's would leave it out.
 */
static const uint64_t setxid = UINT64_C(1) << (PROXY_SIGNAL - 1);

static void cold_service_mask_setxid(int how)
{
	sys_call(SYS_rt_sigprocmask, how, &setxid, NULL, sizeof(setxid));
}

static bool cold_service_setxid_is_pending(void)
{
	uint64_t pending = 0;

	sys_call(SYS_rt_sigpending, &pending, sizeof(pending));
	return pending & setxid;
}

static bool cold_service_has_setxid(void)
{
	static uint64_t next_look;
	const uint64_t now = clock_now();

	if (now < next_look)
		return false;
	next_look = now + MILLISECOND;
	return cold_service_setxid_is_pending();
}

static long cold_service_meet(const struct cold_request *request);

/* Unless the lock has been lent, a thread that holds it may be waiting for an answer. */
static void cold_service_release(struct fault_service *faults, struct cold_range *range)
{
	range->was_full = false;
	while (range->is_withheld) {
		const bool is_delayed =
			clock_now() < range->release_after || registration.is_forking;
		const int result = restore_range(range);

		quarantine_tidy(range);
		faults_note_try(faults, result				  ? result :
					range->is_withheld && !is_delayed ? -EAGAIN :
									    0);
		cold_request_answer(cold_service_meet);
		if (!faults_step(faults) && is_delayed)
			clock_sleep(SLEEP_WHILE_FORKING);
	}
}

static void cold_service_release_all(struct fault_service *faults, struct span span)
{
	const bool was_ending = registration.is_ending;
	const uint64_t began = clock_now();

	registration.is_ending = true;
	for_each_cold_range_in(range, span)
		cold_service_release(faults, range);
	registration.is_ending = was_ending;
	cold_budget_charge(clock_now() - began);
}

static long cold_service_meet(const struct cold_request *request)
{
	const long *words = request->arguments;

	switch (request->kind) {
	case COLD_REQUEST_RELEASE:
		if (registration.is_forking)
			return -EBUSY;
		cold_service_release_all(&registration.faults, request->span);
		return 0;
	case COLD_REQUEST_BEGIN_FORK:
		return inherit_begin_fork(cold_service_fds.files) ? 0 : -ENOMEM;
	case COLD_REQUEST_CATCH_UP:
		return 0;
	case COLD_REQUEST_END_FORK:
		inherit_end_fork();
		return 0;
	case COLD_REQUEST_FOLLOW:
		return sys_call(request->number, words[0], words[1], words[2], words[3], words[4],
				words[5]);
	}
	return -EINVAL;
}

static void cold_service_heed_setxid(struct fault_service *faults)
{
	if (!cold_service_has_setxid())
		return;
	while (registration.withheld && !cold_host_is_changing_identity())
		cold_service_release_all(faults, COLD_EVERYWHERE);
	cold_service_mask_setxid(SIG_UNBLOCK);
	cold_service_mask_setxid(SIG_BLOCK);
}

static void cold_service_urgent(struct fault_service *faults)
{
	if (is_standing_in)
		return;
	proxy_note_rest(false);
	cold_request_answer(cold_service_meet);
	if (proxy_is_at_work()) {
		faults->is_changing_hands =
			cold_service_has_setxid() || cold_request_is_waiting(COLD_REQUEST_FOLLOW);
	} else {
		cold_service_heed_setxid(faults);
		faults->is_changing_hands =
			registration.withheld && !cold_request_holds && proxy_is_due();
	}
	for (unsigned int steps = 0;
	     steps < URGENT_STEPS && !registration.is_forking &&
	     cold_pressure() == COLD_PRESSURE_CRITICAL && scanner_step() <= clock_now();
	     steps++)
		cold_store_step();
}

static uint64_t cold_service_work(struct fault_service *faults)
{
	uint64_t deadline;

	/* It has stayed through a change of credentials, and the supervisor is not there to end it. */
	if (!service_is_running() && !anchor_is_held())
		faults->is_stopping = true;
	/* A debugger cannot read what is away. */
	deadline = proxy_host_is_stopped() ? NEVER : scanner_step();
	return clock_earlier(deadline,
			     clock_now() + (cold_store_step() ? SLEEP_WHILE_WRITING : SLEEP_MAX));
}

static uint64_t cold_service_idle(struct fault_service *faults)
{
	const uint64_t deadline =
		registration.is_forking ?
			clock_now() + (is_standing_in ? SLEEP_WHILE_STANDING_IN : SLEEP_MAX) :
			cold_service_work(faults);

	proxy_note_rest(true);
	return deadline;
}

static void cold_service_fail(UNUSED struct fault_service *faults, int error)
{
	proxy_abort("cannot bring cold pages back: ", message_error(error));
}

static const struct page_source source = { .fault = cold_source_fault,
					   .answered = cold_source_answered,
					   .changed = cold_source_changed,
					   .urgent = cold_service_urgent,
					   .read_ahead = cold_source_read_ahead,
					   .idle = cold_service_idle,
					   .fail = cold_service_fail,
					   .retry_limit = RETRY_LONG,
					   .counter = COUNTER_COLD_FAULTS };

static int cold_service_open_faults(struct fault_service *faults)
{
	const int result =
		faults_open_through(cold_service_fds.device, faults, &source, UFFD_WITH_CHANGES);

	cold_source_init(faults);
	cold_budget_init();
	return result;
}

static void cold_service_await_setxid(struct fault_service *faults)
{
	cold_service_mask_setxid(SIG_BLOCK);
	faults->extra_fd = (int)sys_call(SYS_signalfd4, -1, &setxid, sizeof(setxid), SFD_CLOEXEC);
}

/* In the host's table its userfaultfd could be closed, and pages would turn to zeros. */
static int cold_service_open(struct fault_service *faults)
{
	int result = service_thread_unshare_fds(ROLE_ISOLATED, NULL, 0);

	faults->uffd.fd = faults->spare.fd = faults->extra_fd = -EBADF;
	if (result)
		return result;
	cold_service_fds.device = scope_is_preloaded ? uffd_open_device() : -1;
	result = cold_service_open_faults(faults);
	cold_service_await_setxid(faults);
	if (result || (result = presence_open()) || (result = scope_open()) ||
	    (result = compressor_open()) || (result = compressor_warm_up()))
		return result;
	registration.runs = 0;
	spill_open();
	return 0;
}

static void cold_service_complain(int result)
{
	const bool lacks_right = result == -EPERM || result == -EACCES;

	/* The host may be in the middle of changing its privileges, or about to run another program. */
	if (atomic_exchange(&has_second_try, false)) {
		next_start = clock_now() + SECOND_TRY_AFTER;
		return;
	}
	message_warn("FALLOW_COLD is off: %s: %s%s%s", fallow_cold_describe(ADOPTION_NO_RESOURCES),
		     message_error(result), lacks_right ? "; " : "",
		     lacks_right ? fallow_cold_describe(ADOPTION_RIGHT_GIVEN_UP) : "");
	adoption_control.obstacle = lacks_right	      ? ADOPTION_RIGHT_GIVEN_UP :
				    result == -ENOENT ? ADOPTION_NO_PROC :
							ADOPTION_NO_RESOURCES;
	/* The state changes only now, since whoever reads it is told to look for the message. */
	adoption_control.state = ADOPTION_IMPOSSIBLE;
}

static void cold_service_close(struct fault_service *faults)
{
	cold_store_close();
	spill_close();
	compressor_close();
	scope_close();
	presence_close();
	cold_range_close_all();
	faults_close(faults);
	io_close(faults->extra_fd);
	io_close(cold_service_fds.device);
	cold_service_fds.device = -1;
}

static void cold_service_release_for_good(struct fault_service *faults)
{
	/* The host may move a mapping to a range that has been passed. */
	while (registration.withheld)
		cold_service_release_all(faults, COLD_EVERYWHERE);
	for_each_cold_range(range)
		quarantine_tidy(range);
}

static void cold_service_deputise(void)
{
	registration.faults.deputy = (pid_t)sys_call(SYS_gettid);
	faults_serve(&registration.faults);
	cold_store_finish_write();
}

/* A child of vfork() may outlive the host in its memory, and must find no zeros there. */
static void cold_service_fence_off(void)
{
	for_each_cold_range(range) {
		struct pagesets away = { 0 };

		for_each_cluster(index)
			away.of[index] = cluster_away(&range->clusters[index]);
		for_each_run_in_unit(run, &away, range->start)
			sys_protect(run, PROT_NONE);
	}
}

static void cold_service_serve_by_proxy(void)
{
	cold_service_deputise();
	if (cold_service_setxid_is_pending() && proxy_is_orphaned())
		cold_service_fence_off();
}

static void cold_service_serve(struct fault_service *faults)
{
	scanner_init();
	for (faults_serve(faults); faults->is_changing_hands; faults_serve(faults)) {
		/* The kernel finishes a write on the thread that began it. */
		cold_store_finish_write();
		proxy_run(cold_service_serve_by_proxy, faults->extra_fd);
		faults->deputy = 0;
	}
	for (cold_service_release_for_good(faults); !cold_request_try_to_close();) {
		cold_request_answer(cold_service_meet);
		if (!faults_step(faults))
			clock_sleep(SLEEP_WHILE_WRITING);
	}
	adoption_control.state = ADOPTION_STOPPED;
}

static void cold_service_run(struct service_thread *thread)
{
	struct fault_service *faults = container_of(thread, struct fault_service, thread);
	const int result = cold_service_open(faults);

	if (result) {
		cold_service_complain(result);
	} else {
		cold_request_open();
		has_second_try = true;
		adoption_control.state = ADOPTION_RUNNING;
		cold_service_serve(faults);
	}
	cold_service_close(faults);
	cold_service_mask_setxid(SIG_UNBLOCK);
}

static void cold_service_prepare(void)
{
	static atomic_flag is_prepared = ATOMIC_FLAG_INIT;
	enum adoption_obstacle obstacle;
	struct fallow_error error;

	if (atomic_flag_test_and_set(&is_prepared))
		return;
	adoption_control.obstacle = obstacle = fallow_cold_find_obstacle(&error);
	/* Many programs block their signals to fork, and a handler's child could start no thread. */
	if (!obstacle)
		(void)LIBRARY_OPEN("libgcc_s.so.1", NULL,
				   LIBRARY_IMPORT(handler_unwinder, _Unwind_Backtrace),
				   LIBRARY_IMPORT(handler_unwinder, _Unwind_GetIPInfo));
	if (!obstacle && settings.cold_directory.text)
		ring_load();
	if (obstacle)
		message_warn("FALLOW_COLD is off: %s", obstacle == ADOPTION_NO_LIBRARY ?
							       error.message :
							       fallow_cold_describe(obstacle));
	adoption_control.state = obstacle ? ADOPTION_IMPOSSIBLE : ADOPTION_STOPPED;
	if (!obstacle)
		service_request();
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

	if (state != ADOPTION_STOPPED && state != ADOPTION_RUNNING)
		return SERVICE_IDLE;
	return scope_is_preloaded && relaxed_load(&counters.values[COUNTER_COLD_BYTES]) >
					     CHEAP_TO_RESTORE ?
		       SERVICE_VITAL :
		       SERVICE_RESIDENT;
}

static void cold_service_start(struct service_thread *thread)
{
	int result;

	if (service_thread_has_finished(thread))
		service_thread_join(thread);
	if (thread->is_started || adoption_control.state != ADOPTION_STOPPED ||
	    clock_now() < next_start)
		return;
	*thread = (struct service_thread){ .name = "fallow-cold", .run = cold_service_run };
	registration.faults.is_stopping = false;
	result = service_thread_start(thread);
	if (result)
		cold_service_complain(result);
}

/* The supervisor gives the warnings: the service could block on standard error, or in printf(). */
static uint64_t cold_service_tend(void)
{
	static enum adoption_obstacle warned_of;
	const enum adoption_obstacle obstacle = adoption_control.obstacle;
	const int error = spill_first_error ? atomic_exchange(&spill_first_error, 0) : 0;

	cold_service_start(&registration.faults.thread);
	if (error)
		message_warn(
			"FALLOW_COLD_DIR: cannot write there: %s; cold pages stay in memory meanwhile",
			message_error(error));
	if (obstacle && obstacle != warned_of && adoption_control.state == ADOPTION_RUNNING)
		message_warn("FALLOW_COLD: %s", fallow_cold_describe(warned_of = obstacle));
	return clock_now() < next_start ? next_start : NEVER;
}

/* Restores everything. The wake page stays, since a forking thread may be about to touch it. */
static void cold_service_stop(void)
{
	if (!cold_host_is_followed())
		faults_stop(&registration.faults);
}

void fallow_cold_start(void)
{
	const uint64_t deadline = clock_now() + START_PATIENCE;

	scope_is_preloaded = true;
	if (adoption_control.state != ADOPTION_STOPPED || service_enter(SERVICE_WAIT))
		return;
	bare_thread_prepare();
	proxy_allow();
	service_leave();
	while (adoption_control.state == ADOPTION_STOPPED && clock_now() < deadline)
		clock_sleep(20 * MICROSECOND);
}

static void cold_service_forget_thread(void)
{
	const enum adoption_state state = adoption_control.state;

	registration.faults =
		(struct fault_service){ .uffd.fd = -EBADF, .spare.fd = -EBADF, .extra_fd = -EBADF };
	registration.is_ending = false;
	adoption_control =
		(struct adoption_control){ .state = state == ADOPTION_RUNNING ? ADOPTION_STOPPED :
										state,
					   .obstacle = adoption_control.obstacle };
	cold_request_reset_in_child();
	cold_host_reset_in_child();
	proxy_reset_in_child();
	cow_reset_in_child();
	scope_reset_in_child();
	presence_close();
	cold_service_fds.device = -1;
}

void cold_service_reset_in_child(void)
{
	cold_service_forget_thread();
	registration = (struct registration){ 0 };
	cold_range_close_all();
	quarantine_reset_in_child();
	compressor_close();
	cold_store_reset_in_child();
	spill_reset_in_child();
}

static void cold_service_inherit(const struct inherit_fds *fds)
{
	cold_service_forget_thread();
	owners_reset_in_child();
	cold_service_fds = *fds;
	registration.faults.deputy = (pid_t)sys_call(SYS_gettid);
	inherit_records(fds->files);
}

/* For the child's own thread. Any user may have a userfaultfd that can put pages in their place. */
static void cold_service_restore_here(struct fault_service *faults)
{
	static const struct page_source copier = { .fail = cold_service_fail,
						   .retry_limit = RETRY_LONG };
	int result = 0;

	if (faults->uffd.fd < 0) {
		faults->source = &copier;
		result = registration.withheld ?
				 uffd_open(&faults->uffd, UFFD_USER_FAULTS) ?: inherit_ranges() :
				 0;
	}
	if (result)
		cold_service_fail(faults, result);
	faults->deputy = (pid_t)sys_call(SYS_gettid);
	registration.is_forking = false;
	for_each_cold_range(range)
		range->release_after = 0;
	cold_service_release_for_good(faults);
	cold_service_close(faults);
	faults->deputy = 0;
	adoption_control.state = ADOPTION_STOPPED;
}

void cold_service_restore_child(const struct inherit_fds *fds)
{
	cold_service_inherit(fds);
	cold_service_restore_here(&registration.faults);
}

static void cold_service_serve_as_stand_in(UNUSED struct bare_thread *thread)
{
	cold_service_deputise();
}

void cold_service_stand_in(const struct inherit_fds *fds)
{
	struct fault_service *faults = &registration.faults;
	int result;

	cold_service_inherit(fds);
	if (cold_service_open_faults(faults)) {
		faults_close(faults);
		faults->uffd.fd = faults->spare.fd = -EBADF;
		cold_service_restore_here(faults);
		return;
	}
	result = inherit_ranges();
	if (result)
		cold_service_fail(faults, result);
	stand_in.run = cold_service_serve_as_stand_in;
	is_standing_in = true;
	if (bare_thread_start(&stand_in)) {
		is_standing_in = false;
		cold_service_restore_here(faults);
	} else {
		adoption_control.state = ADOPTION_RUNNING;
	}
}

static void cold_service_relieve_stand_in(struct fault_service *faults)
{
	faults->is_stopping = true;
	bare_thread_join(&stand_in);
	faults->is_stopping = is_standing_in = false;
	faults->deputy = 0;
}

/* The fds that the stand-in uses, in the host's table. */
struct heir_fds {
	int all[3 + SPILL_FILES_MAX];
};

static struct heir_fds cold_service_heir_fds(void)
{
	struct heir_fds fds = { { registration.faults.uffd.fd, registration.faults.spare.fd,
				  cold_service_fds.device } };

	memcpy(&fds.all[3], cold_service_fds.files, sizeof(cold_service_fds.files));
	return fds;
}

static void cold_service_report(enum heir_state state)
{
	heir_state = state;
	sys_futex_wake(&heir_state);
}

/* Without /proc it goes on with what it can do. */
static void cold_service_run_heir(struct service_thread *thread)
{
	struct fault_service *faults = container_of(thread, struct fault_service, thread);
	const struct heir_fds fds = cold_service_heir_fds();

	if (service_thread_unshare_fds(ROLE_ISOLATED, fds.all, ARRAY_SIZE(fds.all))) {
		cold_service_report(HEIR_FAILED);
		return;
	}
	cold_service_relieve_stand_in(faults);
	cold_service_await_setxid(faults);
	presence_open();
	scope_open();
	proxy_put_off();
	spill_end_fork();
	registration.is_forking = false;
	cold_request_open();
	cold_service_report(HEIR_NONE);
	cold_service_serve(faults);
	cold_service_close(faults);
	cold_service_mask_setxid(SIG_UNBLOCK);
}

void cold_service_take_over(void)
{
	struct fault_service *faults = &registration.faults;
	const struct heir_fds fds = cold_service_heir_fds();

	if (adoption_control.state != ADOPTION_RUNNING)
		return;
	heir_state = HEIR_FAILED;
	if (!service_enter(SERVICE_WAIT)) {
		faults->thread = (struct service_thread){ .name = "fallow-cold",
							  .run = cold_service_run_heir };
		heir_state = HEIR_STARTING;
		if (service_thread_start(&faults->thread))
			heir_state = HEIR_FAILED;
		service_leave();
	}
	while (heir_state == HEIR_STARTING)
		sys_futex_wait(&heir_state, HEIR_STARTING, NEVER);
	for (size_t i = 0; heir_state == HEIR_NONE && i < ARRAY_SIZE(fds.all); i++)
		io_close(fds.all[i]);
	if (heir_state == HEIR_NONE)
		return;
	cold_service_relieve_stand_in(faults);
	cold_service_restore_here(faults);
}

STARTUP_LAYER static void cold_service_init(void)
{
	static const struct service_client client = { .prepare = cold_service_prepare,
						      .need = cold_service_need,
						      .tend = cold_service_tend,
						      .stop = cold_service_stop };
	static const struct service_client idle = { .prepare = cold_service_mention_directory,
						    .need = cold_service_need };

	if (settings.cold != NEVER) {
		scope_init();
		cow_init();
		service_register(SERVICE_COLD, &client);
	} else if (settings.cold_directory.text) {
		service_register(SERVICE_COLD, &idle);
	}
}
