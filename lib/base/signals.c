// SPDX-License-Identifier: MIT
/* Blocks and unblocks the calling thread's signals. */
#include "base/signals.h"

#include <signal.h>

#include "base/role.h"
#include "base/seccomp.h"
#include "base/sys.h"

struct held_signals fallow_signals_hold(void)
{
	const uint64_t all = UINT64_MAX;
	struct held_signals held = { 0 };

	held.are_held =
		!seccomp_is_expected() && role_host_is_alone() &&
		!sys_call(SYS_rt_sigprocmask, SIG_BLOCK, &all, &held.mask_before, sizeof(all));
	return held;
}

void fallow_signals_release(struct held_signals held)
{
	if (held.are_held)
		sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &held.mask_before, NULL,
			 sizeof(held.mask_before));
}
