/* SPDX-License-Identifier: MIT */
/* Starts and stops the cold service's thread, and says why if there can be none. */
#include "cold/service.h"

#include <signal.h>

#include "base/loader/library.h"
#include "base/loader/startup.h"
#include "base/settings.h"
#include "base/threads/handler.h"
#include "cold/cow.h"
#include "cold/host.h"
#include "cold/linked.h"
#include "cold/loop.h"
#include "cold/obstacle.h"
#include "cold/proxy.h"
#include "cold/registration.h"
#include "cold/request.h"
#include "cold/scope.h"
#include "cold/spill.h"
#include "region/adoption.h"
#include "service/bare.h"
#include "service/lifetime.h"
#include "store/ring.h"

/* Up to this, its thread leaves for a fork by a host that objects to threads. */
#define CHEAP_TO_RESTORE (8 * MIB)

#define START_PATIENCE (2 * SECOND)
#define SECOND_TRY_AFTER SECOND

/* For starting the thread, once it has run. */
static _Atomic bool has_second_try;
static _Atomic uint64_t next_start;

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

static void cold_service_run(struct service_thread *thread)
{
	struct fault_service *faults = container_of(thread, struct fault_service, thread);
	const int result = cold_loop_open(faults);

	if (result) {
		cold_service_complain(result);
	} else {
		cold_request_open();
		has_second_try = true;
		adoption_control.state = ADOPTION_RUNNING;
		cold_loop_serve(faults);
	}
	cold_loop_close(faults);
	cold_loop_mask_setxid(SIG_UNBLOCK);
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
	if (!obstacle)
		linked_intercept_advice();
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
