/* SPDX-License-Identifier: MIT */
/* When Fallow's threads come and go. Host threads call these, holding no allocator's lock. */
#ifndef FALLOW_SERVICE_LIFETIME_H
#define FALLOW_SERVICE_LIFETIME_H

#include "base/loader/loader.h"
#include "service/service.h"

/* Says that the heap has grown enough to be worth a thread. It also ends any pause. */
void service_open(void);

void service_start_if_allowed(struct caller caller, bool may_anchor);

/*
 * Called at the end of a slow path: starts the supervisor if one is requested. @may_anchor says that
 * the calling thread has yet to run its thread-specific destructors.
 */
static inline void service_poll(struct caller caller, bool may_anchor)
{
	if (unlikely(service.flags == SERVICE_REQUESTED))
		service_start_if_allowed(caller, may_anchor);
}

/* Whether every allocation should call service_poll(), so that a pause is sure to end. */
bool service_wants_polls(void);

enum service_patience {
	SERVICE_WAIT,
	SERVICE_TRY,
};

/*
 * Takes the service's lock and starts the supervisor, so that the caller may start a client's
 * threads. Returns NULL, and service_leave() must follow; or a static phrase that says why it cannot.
 */
const char *service_enter(enum service_patience patience);
void service_leave(void);

/*
 * Between these two Fallow has no thread, unless a signal handler has interrupted a call that one of
 * them is waiting for. The caller then restarts the threads, so they inherit its new privileges.
 */
void service_begin_absence(bool expects_filter);
void service_end_absence(bool has_changed_own_privileges);

/* Whether the host may have only one thread. */
bool service_host_may_be_alone(void);

#endif
