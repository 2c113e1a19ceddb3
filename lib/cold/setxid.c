/* SPDX-License-Identifier: MIT */
/* Blocks and unblocks that signal by bare system calls, since the C library's would leave it out. */
#include "cold/setxid.h"

#include <signal.h>
#include <sys/signalfd.h>

#include "base/kernel/clock.h"
#include "base/kernel/sys.h"

/* The second of the real-time signals, which glibc keeps for this. */
static const uint64_t change = UINT64_C(1) << __SIGRTMIN;

static int fd;
static uint64_t next_look;

static void setxid_mask(int how)
{
	sys_call(SYS_rt_sigprocmask, how, &change, NULL, sizeof(change));
}

int setxid_block(void)
{
	setxid_mask(SIG_BLOCK);
	fd = (int)sys_call(SYS_signalfd4, -1, &change, sizeof(change), SFD_CLOEXEC);
	return fd;
}

bool setxid_is_pending(void)
{
	const uint64_t now = clock_now();
	uint64_t pending = 0;

	if (now < next_look)
		return false;
	next_look = now + MILLISECOND;
	sys_call(SYS_rt_sigpending, &pending, sizeof(pending));
	return pending & change;
}

void setxid_accept(void)
{
	setxid_mask(SIG_UNBLOCK);
	setxid_mask(SIG_BLOCK);
}

void setxid_unblock(void)
{
	if (fd >= 0)
		sys_close(fd);
	setxid_mask(SIG_UNBLOCK);
}
