/* SPDX-License-Identifier: MIT */
/* Blocks and unblocks the calling thread's signals. */
#include "base/threads/signals.h"

#include <signal.h>

#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/threads/role.h"

struct held_signals signals_hold(void)
{
	const uint64_t all = UINT64_MAX;
	struct held_signals held = { 0 };

	held.are_held =
		!seccomp_is_expected() && role_host_is_alone() &&
		!sys_call(SYS_rt_sigprocmask, SIG_BLOCK, &all, &held.mask_before, sizeof(all));
	return held;
}

bool signals_may_be_handling(void)
{
	struct {
		sighandler_t handler;
		unsigned long flags;
		uint64_t rest[2];
	} action;
	uint64_t blocked = 0;

	if (seccomp_is_expected())
		return true;
	sys_call(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof(blocked));
	for (int number = 1; number < _NSIG; number++) {
		if (sys_call(SYS_rt_sigaction, number, NULL, &action, sizeof(blocked)))
			continue;
		/* An SA_RESETHAND handler has been reset by the time that it runs, but its flags stay. */
		if (action.handler == SIG_IGN ||
		    (action.handler == SIG_DFL && !(action.flags & SA_RESETHAND)))
			continue;
		if ((blocked >> (number - 1) & 1) || (action.flags & SA_NODEFER))
			return true;
	}
	return false;
}

void signals_release(struct held_signals held)
{
	if (held.are_held)
		sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &held.mask_before, NULL,
			 sizeof(held.mask_before));
}
