/* SPDX-License-Identifier: MIT */
/* The keeper's mask for that signal, by bare system calls: the C library's would leave it out. */
#include "cold/identity.h"

#include <signal.h>
#include <sys/signalfd.h>

#include "base/kernel/clock.h"
#include "base/kernel/sys.h"

/* The second of the real-time signals, which glibc keeps for this. */
static const uint64_t change = UINT64_C(1) << __SIGRTMIN;

static int descriptor;
static uint64_t next_look;

static void identity_mask(int how)
{
	sys_call(SYS_rt_sigprocmask, how, &change, NULL, sizeof(change));
}

int identity_hold_changes(void)
{
	identity_mask(SIG_BLOCK);
	descriptor = (int)sys_call(SYS_signalfd4, -1, &change, sizeof(change), SFD_CLOEXEC);
	return descriptor;
}

bool identity_has_change(void)
{
	const uint64_t now = clock_now();
	uint64_t pending = 0;

	if (now < next_look)
		return false;
	next_look = now + MILLISECOND;
	sys_call(SYS_rt_sigpending, &pending, sizeof(pending));
	return pending & change;
}

void identity_accept_change(void)
{
	identity_mask(SIG_UNBLOCK);
	identity_mask(SIG_BLOCK);
}

void identity_release_changes(void)
{
	if (descriptor >= 0)
		sys_close(descriptor);
	identity_mask(SIG_UNBLOCK);
}
