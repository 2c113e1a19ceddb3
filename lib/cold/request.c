/* SPDX-License-Identifier: MIT */
/* There is one request at a time. It is copied here, since the asker's stack may be cold. */
#include "cold/request.h"

#include <signal.h>

#include "cold/proxy.h"
#include "cold/registration.h"

#define NAP (50 * MICROSECOND)

enum request_state {
	REQUEST_NONE,
	REQUEST_MADE,
	REQUEST_TAKEN,
};

static struct {
	_Atomic bool is_open;
	_Atomic unsigned int state;
	struct cold_request request;
	long answer;
} requests;

_Atomic unsigned int cold_request_holds;

bool cold_request_is_possible(void)
{
	return requests.is_open;
}

long cold_request_make(struct cold_request request)
{
	if (!requests.is_open)
		return -ESRCH;
	requests.request = request;
	requests.state = REQUEST_MADE;
	/* Should waking fail, the thread wakes by itself soon. */
	faults_wake(&registration.faults);
	for (unsigned int state; (state = requests.state) != REQUEST_NONE;)
		sys_futex_wait(&requests.state, state, NEVER);
	return requests.answer;
}

/* It waits with signals allowed: a collector may have stopped a forking holder, and be waiting to stop this thread. */
bool cold_request_lock(uint64_t *signals_before)
{
	const uint64_t all = UINT64_MAX;

	if (lock_is_mine(&cold_ranges_lock))
		return false;
	for (;;) {
		sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, signals_before, sizeof(all));
		if (lock_try(&cold_ranges_lock))
			return true;
		sys_call(SYS_rt_sigprocmask, SIG_SETMASK, signals_before, NULL, sizeof(all));
		/* Or the service would have it again at once. */
		cold_request_holds++;
		clock_sleep(NAP);
		cold_request_holds--;
	}
}

void cold_request_unlock(uint64_t signals_before)
{
	lock_release(&cold_ranges_lock);
	sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &signals_before, NULL, sizeof(signals_before));
}

void cold_request_hold(void)
{
	uint64_t signals;

	cold_request_holds++;
	if (cold_request_lock(&signals))
		cold_request_unlock(signals);
}

void cold_request_end_hold(void)
{
	cold_request_holds--;
}

bool cold_request_is_waiting(enum cold_request_kind kind)
{
	return requests.state == REQUEST_MADE && requests.request.kind == kind;
}

void cold_request_open(void)
{
	requests.is_open = true;
}

void cold_request_answer(long (*meet)(const struct cold_request *request))
{
	if (requests.state != REQUEST_MADE ||
	    (requests.request.kind == COLD_REQUEST_FOLLOW && proxy_is_at_work()))
		return;
	requests.state = REQUEST_TAKEN;
	cold_ranges_are_lent = true;
	requests.answer = meet(&requests.request);
	cold_ranges_are_lent = false;
	requests.state = REQUEST_NONE;
	sys_futex_wake(&requests.state);
}

bool cold_request_try_to_close(void)
{
	if (!lock_try(&cold_ranges_lock))
		return false;
	requests.is_open = false;
	lock_release(&cold_ranges_lock);
	return true;
}

void cold_request_reset_in_child(void)
{
	requests = (typeof(requests)){ 0 };
	cold_request_holds = 0;
}
