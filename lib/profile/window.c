/* SPDX-License-Identifier: MIT */
/*
 * Opens and closes the store as the request changes. The supervisor loads libunwind first: an
 * allocator's caller may hold any lock, have little stack, or be about to read dlerror().
 */
#include "profile/window.h"

#include <errno.h>

#include "base/kernel/clock.h"
#include "base/kernel/seccomp.h"
#include "base/settings.h"
#include "base/threads/critical.h"
#include "base/threads/fork.h"
#include "base/threads/role.h"
#include "profile/sampler.h"
#include "profile/stack.h"
#include "profile/unwinder.h"
#include "service/lifetime.h"

enum window_loading {
	LOADING_UNWANTED,
	LOADING_WANTED,
	LOADING_OVER,
};

struct window_request window_request;

static _Atomic(enum window_loading) loading;

static enum service_need window_need(void)
{
	return loading == LOADING_WANTED ? SERVICE_BUSY : SERVICE_IDLE;
}

static uint64_t window_tend(void)
{
	if (loading != LOADING_WANTED)
		return NEVER;
	if (unwinder_open(NULL) == -EBUSY)
		return clock_now() + MILLISECOND;
	loading = LOADING_OVER;
	return NEVER;
}

/* The asker knows nothing of the child, which ends the window at its next slow path. */
static void window_enter_child(void)
{
	window_request.id = 0;
}

/* Returns false while libunwind is still to be loaded. */
static bool window_is_ready(struct caller caller, bool may_anchor)
{
	static const struct service_client client = { .need = window_need, .tend = window_tend };
	static const struct fork_hooks hooks = { .child = window_enter_child };

	fork_register(FORK_WINDOW, &hooks);
	if (unwinder_is_open() || loading == LOADING_OVER)
		return true;
	sampler_prepare();
	if (settings.pager == SETTINGS_PAGER_OFF || seccomp_is_expected())
		return true;
	service_register(SERVICE_UNWINDER, &client);
	/* A child of fork inherits the wish, but not the request. */
	atomic_compare_exchange_strong(&loading, &(enum window_loading){ LOADING_UNWANTED },
				       LOADING_WANTED);
	service_request();
	service_poll(caller, may_anchor);
	return service.obstacle;
}

static enum stack_obstacle window_find_obstacle(void)
{
	if (unwinder_is_open())
		return unwinder_is_filtered() ? STACKS_NEED_A_THREAD : STACKS_ARE_WHOLE;
	return loading == LOADING_OVER ? STACKS_NEED_LIBUNWIND : STACKS_NEED_A_THREAD;
}

/* The id of the window that there should be, or 0. */
static uint32_t window_wanted(void)
{
	return clock_read(CLOCK_REALTIME_COARSE) < window_request.expires_at ? window_request.id :
									       0;
}

static void window_change(uint32_t id)
{
	lock_assert_held(&profile_store.lock);
	if (!profile_store.is_lasting)
		profile_store_close();
	if (id && !sampler_is_on() &&
	    profile_store_open(size_clamp(window_request.interval, SETTINGS_INTERVAL_MIN,
					  SETTINGS_INTERVAL_MAX)))
		id = 0;
	profile_store.stack_obstacle = window_find_obstacle();
	profile_store.window = id;
}

void window_watch(struct caller caller, bool may_anchor)
{
	const int saved_errno = errno;
	const uint32_t id = window_wanted();

	if (id != profile_store.window && role_current == ROLE_HOST && !critical_is_entered() &&
	    (!id || window_is_ready(caller, may_anchor))) {
		lock_acquire(&profile_store.lock);
		if (id != profile_store.window && id == window_wanted())
			window_change(id);
		lock_release(&profile_store.lock);
		stack_note_program();
	}
	/* If this wipes out a new request, the asker's next renewal repeats it. */
	if (!profile_store.window && !window_wanted())
		window_request.needs_watching = false;
	errno = saved_errno;
}
