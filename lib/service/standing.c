// SPDX-License-Identifier: MIT
/* Has Fallow's threads away while the host changes its standing, and keeps the news of a filter. */
#include "service/standing.h"

#include <errno.h>

#include <fallow/privilege.h>

#include "base/kernel/seccomp.h"
#include "base/threads/fork.h"
#include "service/lifetime.h"

static enum service_change standing_effect(enum standing_change change)
{
	switch (change) {
	case STANDING_PRIVILEGES:
	case STANDING_LANDLOCK:
		return SERVICE_CHANGE_THREAD;
	case STANDING_NO_NEW_PRIVILEGES:
	case STANDING_FILTER:
		return SERVICE_CHANGE_FILTER;
	default:
		return SERVICE_CHANGE_PROCESS;
	}
}

static bool standing_concerns_threads(enum standing_change change)
{
	fork_notice();
	/* The threads that such a child sees are its parent's. */
	if (!seccomp_is_expected() && fork_shares_memory())
		return false;
	/* Beside the host's other threads, Fallow's make no difference and can stay where those are. */
	return change != STANDING_NAMESPACES || service_host_may_be_alone();
}

static void standing_replace_news(enum seccomp_news old, enum seccomp_news new)
{
	atomic_compare_exchange_strong(&seccomp_news, &old, new);
}

/* Returns whether that is news. A filter may bind every thread, so none must be about to make a call. */
static bool standing_announce_filter(void)
{
	if (seccomp_is_expected())
		return false;
	standing_replace_news(SECCOMP_NO_NEWS, SECCOMP_ANNOUNCED);
	if (!lock_any_is_held()) {
		fork_await_lock_holders();
		seccomp_await_calls();
	}
	return true;
}

long fallow_standing_change(enum standing_change change, long (*call)(void *data), void *data)
{
	const enum service_change effect = standing_effect(change);
	int saved_errno = errno;
	bool has_announced;
	long result;

	if (!standing_concerns_threads(change))
		return call(data);
	service_begin_absence(effect);
	has_announced = effect == SERVICE_CHANGE_FILTER && standing_announce_filter();
	errno = saved_errno;
	result = call(data);
	saved_errno = errno;

	if (change == STANDING_FILTER && result >= 0)
		seccomp_news = SECCOMP_ARRIVED;
	/* Landlock also needs PR_SET_NO_NEW_PRIVS, and a host that is seen to call one would be for the other. */
	if (result < 0 ? has_announced : change == STANDING_LANDLOCK)
		standing_replace_news(SECCOMP_ANNOUNCED, SECCOMP_NO_NEWS);
	service_end_absence(effect);
	errno = saved_errno;
	return result;
}

long fallow_call_without_threads(enum fallow_change change, long (*function)(void *data),
				 void *data)
{
	return fallow_standing_change(change == FALLOW_CHANGE_SECCOMP ? STANDING_FILTER :
									STANDING_PRIVILEGES,
				      function, data);
}
