/* SPDX-License-Identifier: MIT */
/* Whether a seccomp filter binds this thread, and since when. */
#include "base/kernel/seccomp.h"

#include <sys/prctl.h>

#include "base/kernel/clock.h"
#include "base/kernel/proc.h"
#include "base/kernel/syscall.h"
#include "base/loader/startup.h"
#include "base/threads/critical.h"

#define FILTERS_UNKNOWN UINT64_MAX

/* The wait is bounded: a thread may be stopped inside the brackets, or have left them by longjmp(). */
#define PATIENCE SECOND

_Atomic(enum seccomp_late) seccomp_late_filter;

static uint64_t filters_at_start;
static _Atomic int callers;

static bool seccomp_ask(void)
{
	long mode = sys_call(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0);

	/* EINVAL means a kernel without seccomp. Any other error comes from a filter. */
	return mode && mode != -EINVAL;
}

static uint64_t seccomp_count_filters(void)
{
	uint64_t count;

	if (!proc_read_number("/proc/thread-self/status", "Seccomp_filters:", &count))
		return FILTERS_UNKNOWN;
	return count;
}

STARTUP_BASE static void seccomp_init(void)
{
	if (seccomp_ask())
		filters_at_start = seccomp_count_filters();
}

uint64_t seccomp_filters_at_start(void)
{
	return filters_at_start;
}

bool seccomp_has_arrived(void)
{
	if (seccomp_late_filter == SECCOMP_ARRIVED)
		return true;
	/* A first filter can be detected without opening a file, which the filter might forbid. */
	if (!seccomp_ask())
		return false;
	if (filters_at_start) {
		const uint64_t count = seccomp_count_filters();

		if (count == filters_at_start)
			return false;
		/* The process may only be out of fds, so this answer is not remembered. */
		if (count == FILTERS_UNKNOWN)
			return true;
	}
	seccomp_late_filter = SECCOMP_ARRIVED;
	return true;
}

bool seccomp_is_active(void)
{
	return filters_at_start || seccomp_has_tightened();
}

bool seccomp_has_tightened(void)
{
	bool has_arrived;

	if (!seccomp_begin_calls())
		return true;
	has_arrived = seccomp_has_arrived();
	seccomp_end_calls();
	return has_arrived;
}

bool seccomp_begin_calls(void)
{
	critical_section_begin();
	callers++;
	if (!seccomp_is_expected())
		return true;
	seccomp_end_calls();
	return false;
}

void seccomp_end_calls(void)
{
	/* If a signal handler forked inside the brackets, the child's count has been reset. */
	if (--callers < 0)
		callers++;
	critical_section_end();
}

void seccomp_await_calls(void)
{
	const uint64_t deadline = clock_now() + PATIENCE;

	while (callers > 0 && clock_now() < deadline)
		clock_sleep(10 * MICROSECOND);
}

void seccomp_forget_calls(void)
{
	callers = 0;
}
