/* SPDX-License-Identifier: MIT */
/* When Fallow's threads come and go. The host's threads call these, with none of the allocators' locks. */
#ifndef FALLOW_SERVICE_LIFETIME_H
#define FALLOW_SERVICE_LIFETIME_H

#include "base/loader/loader.h"
#include "service/service.h"

/* Says that the heap is worth a thread, and has been busy since any pause began. */
void service_open(void);

void service_start_if_allowed(struct caller caller, bool may_anchor);

/*
 * Ends a slow path: starts the supervisor if there is a request for it. @may_anchor says that the calling
 * thread has yet to run its thread-specific destructors.
 */
static inline void service_poll(struct caller caller, bool may_anchor)
{
	if (unlikely(service.flags == SERVICE_REQUESTED))
		service_start_if_allowed(caller, may_anchor);
}

/* Whether the host's every allocation should come to service_poll(), so that a pause is sure to end. */
bool service_wants_polls(void);

enum service_patience {
	SERVICE_WAIT,
	SERVICE_TRY,
};

/*
 * Lets the caller start threads of a client's until service_leave(), which must follow only if this
 * returns NULL. Otherwise it returns why not, as a static phrase.
 */
const char *service_enter(enum service_patience patience);
void service_leave(void);

/* What the host does while the threads are away. */
enum service_change {
	SERVICE_CHANGE_PROCESS, /* nothing that its threads could differ in */
	SERVICE_CHANGE_THREAD,	/* the calling thread's privileges */
	SERVICE_CHANGE_FILTER,	/* after which there may be no threads */
};

/*
 * Between these two Fallow has no thread, unless a signal's handler has interrupted it and one is waiting
 * for the interrupted call. Afterwards they come back from the caller, and so inherit what it has become.
 */
void service_begin_absence(enum service_change change);
void service_end_absence(enum service_change change);

/* Whether the host may have only one thread. */
bool service_host_may_be_alone(void);

#endif
