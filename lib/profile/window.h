/* SPDX-License-Identifier: MIT */
/*
 * Windows: stretches of time in which a process samples because another has asked it to. The asker
 * writes a request into the process, whose allocators find it on their slow paths.
 */
#ifndef FALLOW_PROFILE_WINDOW_H
#define FALLOW_PROFILE_WINDOW_H

#include "base/loader/loader.h"
#include "profile/store.h"

/* A window whose asker has not renewed it for this long ends. */
#define WINDOW_LEASE (20 * SECOND)

struct window_request {
	_Atomic uint32_t id;	     /* or 0 for no window */
	_Atomic uint32_t interval;   /* of a store that has to be opened for it */
	_Atomic uint64_t expires_at; /* by the real-time clock, which all namespaces share */
	_Atomic bool
		needs_watching; /* written last; the process clears it once there is no window */
};

extern struct window_request window_request;

void window_watch(struct caller caller, bool may_anchor);

/* Called at the end of a slow path, as service_poll() is. */
static inline void window_poll(struct caller caller, bool may_anchor)
{
	if (unlikely(relaxed_load(&window_request.needs_watching)))
		window_watch(caller, may_anchor);
}

#endif
