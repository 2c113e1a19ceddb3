/* SPDX-License-Identifier: MIT */
/*
 * What the cold service does: it takes pages away and brings them back. Any thread of the host's may
 * be waiting for it, holding any lock. So it waits for none, and reads nothing that may be cold.
 */
#include "cold/loop.h"

#include <signal.h>
#include <sys/signalfd.h>

#include "base/files/io.h"
#include "cold/budget.h"
#include "cold/compressor.h"
#include "cold/host.h"
#include "cold/loan.h"
#include "cold/pressure.h"
#include "cold/proxy.h"
#include "cold/quarantine.h"
#include "cold/registration.h"
#include "cold/repay.h"
#include "cold/request.h"
#include "cold/restore.h"
#include "cold/scanner.h"
#include "cold/scope.h"
#include "cold/source.h"
#include "cold/spill.h"
#include "region/adoption.h"
#include "service/anchor.h"
#include "service/lifetime.h"

/* It looks this often for a request to trim, at a fork in progress, and at a write. */
#define SLEEP_MAX (100 * MILLISECOND)
#define SLEEP_WHILE_FORKING MILLISECOND
#define SLEEP_WHILE_WRITING (200 * MICROSECOND)

/* The thread that made a change must run again before the kernel counts it as done. */
#define SETTLING_PATIENCE SECOND

/* Nothing could wake a stand-in to end it: the waker would wait for an answer that never came. */
#define SLEEP_WHILE_STANDING_IN (30 * MICROSECOND)

/* Under critical pressure it takes up to so many steps before each message. */
#define URGENT_STEPS 64

struct inherit_fds cold_loop_fds = { .device = -1 };
bool cold_loop_is_standing_in;

/*
 * The C library changes a process's user or groups by sending each thread the second real-time signal,
 * whose handler reads the caller's stack and list of groups. Those may be cold, so the service blocks
 * the signal until nothing is away, unless a preload has seen to them. That takes bare system calls: the library's would leave it out.
 */
static const uint64_t setxid = UINT64_C(1) << (PROXY_SIGNAL - 1);

void cold_loop_mask_setxid(int how)
{
	sys_call(SYS_rt_sigprocmask, how, &setxid, NULL, sizeof(setxid));
}

static bool cold_loop_setxid_is_pending(void)
{
	uint64_t pending = 0;

	sys_call(SYS_rt_sigpending, &pending, sizeof(pending));
	return pending & setxid;
}

static bool cold_loop_has_setxid(void)
{
	static uint64_t next_look;
	const uint64_t now = clock_now();

	if (now < next_look)
		return false;
	next_look = now + MILLISECOND;
	return cold_loop_setxid_is_pending();
}

static long cold_loop_meet(const struct cold_request *request);

/* Unless the lock has been lent, a thread that holds it may be waiting for an answer. */
static void cold_loop_release(struct fault_service *faults, struct cold_range *range)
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
		cold_request_answer(cold_loop_meet);
		if (!faults_step(faults) && is_delayed)
			clock_sleep(SLEEP_WHILE_FORKING);
	}
}

static void cold_loop_release_all(struct fault_service *faults, struct span span)
{
	const bool was_ending = registration.is_ending;
	const uint64_t began = clock_now();

	registration.is_ending = true;
	for_each_cold_range_in(range, span)
		cold_loop_release(faults, range);
	registration.is_ending = was_ending;
	cold_budget_charge(clock_now() - began);
}

static int cold_loop_settle(struct fault_service *faults)
{
	const uint64_t deadline = clock_now() + SETTLING_PATIENCE;

	while (uffd_awaits_event(&faults->uffd)) {
		if (clock_now() >= deadline)
			return -EAGAIN;
		if (!faults_step(faults))
			clock_sleep(SLEEP_WHILE_FORKING);
	}
	return 0;
}

static long cold_loop_meet(const struct cold_request *request)
{
	const long *words = request->arguments;

	switch (request->kind) {
	case COLD_REQUEST_RELEASE:
		if (registration.is_forking)
			return -EBUSY;
		cold_loop_release_all(&registration.faults, request->span);
		return 0;
	case COLD_REQUEST_BEGIN_FORK:
		return inherit_begin_fork(cold_loop_fds.files) ? 0 : -ENOMEM;
	case COLD_REQUEST_CATCH_UP:
		return 0;
	case COLD_REQUEST_SETTLE:
		return cold_loop_settle(&registration.faults);
	case COLD_REQUEST_END_FORK:
		inherit_end_fork();
		return 0;
	case COLD_REQUEST_FOLLOW:
		return sys_call(request->number, words[0], words[1], words[2], words[3], words[4],
				words[5]);
	}
	return -EINVAL;
}

static void cold_loop_heed_setxid(struct fault_service *faults)
{
	if (!cold_loop_has_setxid())
		return;
	while (registration.withheld && !cold_host_is_changing_identity())
		cold_loop_release_all(faults, COLD_EVERYWHERE);
	cold_loop_mask_setxid(SIG_UNBLOCK);
	cold_loop_mask_setxid(SIG_BLOCK);
}

static void cold_loop_urgent(struct fault_service *faults)
{
	if (cold_loop_is_standing_in)
		return;
	proxy_note_rest(false);
	cold_request_answer(cold_loop_meet);
	if (proxy_is_at_work()) {
		faults->is_changing_hands =
			cold_loop_has_setxid() || cold_request_is_waiting(COLD_REQUEST_FOLLOW);
	} else {
		cold_loop_heed_setxid(faults);
		faults->is_changing_hands =
			registration.withheld && !cold_request_holds && proxy_is_due();
	}
	if (!registration.is_forking && !proxy_host_is_stopped())
		repay_step();
	for (unsigned int steps = 0;
	     steps < URGENT_STEPS && !registration.is_forking &&
	     cold_pressure() == COLD_PRESSURE_CRITICAL && scanner_step() <= clock_now();
	     steps++)
		cold_store_step();
}

static uint64_t cold_loop_work(struct fault_service *faults)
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

static uint64_t cold_loop_idle(struct fault_service *faults)
{
	const uint64_t deadline =
		registration.is_forking ?
			clock_now() +
				(cold_loop_is_standing_in ? SLEEP_WHILE_STANDING_IN : SLEEP_MAX) :
			cold_loop_work(faults);

	proxy_note_rest(true);
	return deadline;
}

void cold_loop_fail(UNUSED struct fault_service *faults, int error)
{
	proxy_abort("cannot bring cold pages back: ", message_error(error));
}

static const struct page_source source = { .fault = cold_source_fault,
					   .answered = cold_source_answered,
					   .changed = cold_source_changed,
					   .urgent = cold_loop_urgent,
					   .read_ahead = cold_source_read_ahead,
					   .idle = cold_loop_idle,
					   .fail = cold_loop_fail,
					   .retry_limit = RETRY_LONG,
					   .counter = COUNTER_COLD_FAULTS };

int cold_loop_open_faults(struct fault_service *faults)
{
	const int result =
		faults_open_through(cold_loop_fds.device, faults, &source, UFFD_WITH_CHANGES);

	cold_source_init(faults);
	cold_budget_init();
	return result;
}

void cold_loop_await_setxid(struct fault_service *faults)
{
	cold_loop_mask_setxid(SIG_BLOCK);
	faults->extra_fd = (int)sys_call(SYS_signalfd4, -1, &setxid, sizeof(setxid), SFD_CLOEXEC);
}

/* In the host's table its userfaultfd could be closed, and pages would turn to zeros. */
int cold_loop_open(struct fault_service *faults)
{
	int result = service_thread_unshare_fds(ROLE_ISOLATED, NULL, 0);

	faults->uffd.fd = faults->spare.fd = faults->extra_fd = -EBADF;
	if (result)
		return result;
	cold_loop_fds.device = scope_is_preloaded ? uffd_open_device() : -1;
	result = cold_loop_open_faults(faults);
	cold_loop_await_setxid(faults);
	if (result || (result = presence_open()) || (result = scope_open()) ||
	    (result = compressor_open()) || (result = compressor_warm_up()))
		return result;
	registration.runs = 0;
	spill_open();
	return 0;
}

void cold_loop_close(struct fault_service *faults)
{
	cold_store_close();
	spill_close();
	compressor_close();
	scope_close();
	presence_close();
	cold_range_close_all();
	faults_close(faults);
	io_close(faults->extra_fd);
	io_close(cold_loop_fds.device);
	cold_loop_fds.device = -1;
}

void cold_loop_release_for_good(struct fault_service *faults)
{
	loan_close();
	/* The host may move a mapping to a range that has been passed. */
	while (registration.withheld)
		cold_loop_release_all(faults, COLD_EVERYWHERE);
	for_each_cold_range(range)
		quarantine_tidy(range);
}

void cold_loop_deputise(void)
{
	registration.faults.deputy = (pid_t)sys_call(SYS_gettid);
	faults_serve(&registration.faults);
	cold_store_finish_write();
}

/* A child of vfork() may outlive the host in its memory, and must find no zeros there. */
static void cold_loop_fence_off(void)
{
	for_each_cold_range(range) {
		struct pagesets away = { 0 };

		for_each_cluster(index)
			away.of[index] = cluster_away(&range->clusters[index]);
		for_each_run_in_unit(run, &away, range->start)
			sys_protect(run, PROT_NONE);
	}
}

static void cold_loop_serve_by_proxy(void)
{
	cold_loop_deputise();
	if (cold_loop_setxid_is_pending() && proxy_is_orphaned())
		cold_loop_fence_off();
}

void cold_loop_serve(struct fault_service *faults)
{
	scanner_init();
	for (faults_serve(faults); faults->is_changing_hands; faults_serve(faults)) {
		/* The kernel finishes a write on the thread that began it. */
		cold_store_finish_write();
		proxy_run(cold_loop_serve_by_proxy, faults->extra_fd);
		faults->deputy = 0;
	}
	for (cold_loop_release_for_good(faults); !cold_request_try_to_close();) {
		cold_request_answer(cold_loop_meet);
		if (!faults_step(faults))
			clock_sleep(SLEEP_WHILE_WRITING);
	}
	adoption_control.state = ADOPTION_STOPPED;
}
