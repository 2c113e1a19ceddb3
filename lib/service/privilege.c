/* SPDX-License-Identifier: MIT */
/* Dismisses Fallow's threads around such a change, and records whether a seccomp filter is coming. */
#include "service/privilege.h"

#include <errno.h>

#include <fallow/privilege.h>

#include "base/kernel/seccomp.h"
#include "base/threads/fork.h"
#include "service/lifetime.h"

static bool privilege_concerns_threads(enum privilege_change change)
{
	fork_notice();
	/* The child of a vfork() would dismiss its parent's threads. */
	if (!seccomp_is_expected() && fork_shares_memory())
		return false;
	/* Beside the host's other threads, Fallow's make no difference to a change of namespace. */
	return change != PRIVILEGE_NAMESPACES || service_host_may_be_alone();
}

static void privilege_replace_filter_state(enum seccomp_late old, enum seccomp_late new)
{
	atomic_compare_exchange_strong(&seccomp_late_filter, &old, new);
}

/* Returns false if it was known. A filter may bind every thread, so this waits for calls under way. */
static bool privilege_announce_filter(void)
{
	if (seccomp_is_expected())
		return false;
	privilege_replace_filter_state(SECCOMP_UNANNOUNCED, SECCOMP_ANNOUNCED);
	if (!critical_is_entered()) {
		fork_await_lock_holders();
		seccomp_await_calls();
	}
	return true;
}

long fallow_privilege_change(enum privilege_change change, long (*call)(void *data), void *data)
{
	const bool expects_filter = change == PRIVILEGE_NO_NEW_PRIVS || change == PRIVILEGE_FILTER;
	int saved_errno = errno;
	bool has_announced;
	long result;

	if (!privilege_concerns_threads(change))
		return call(data);
	service_begin_absence(expects_filter);
	has_announced = expects_filter && privilege_announce_filter();
	errno = saved_errno;
	result = call(data);
	saved_errno = errno;

	if (change == PRIVILEGE_FILTER && result >= 0)
		seccomp_late_filter = SECCOMP_ARRIVED;
	/* Landlock needs PR_SET_NO_NEW_PRIVS too, so that call may have announced no filter after all. */
	if (result < 0 ? has_announced : change == PRIVILEGE_LANDLOCK)
		privilege_replace_filter_state(SECCOMP_ANNOUNCED, SECCOMP_UNANNOUNCED);
	service_end_absence(change == PRIVILEGE_CREDENTIALS || change == PRIVILEGE_LANDLOCK);
	errno = saved_errno;
	return result;
}

long fallow_call_without_threads(enum fallow_change change, long (*function)(void *data),
				 void *data)
{
	return fallow_privilege_change(change == FALLOW_CHANGE_SECCOMP ? PRIVILEGE_FILTER :
									 PRIVILEGE_CREDENTIALS,
				       function, data);
}
