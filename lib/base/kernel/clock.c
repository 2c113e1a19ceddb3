/* SPDX-License-Identifier: MIT */
/* Reads the kernel's clocks. */
#include "base/kernel/clock.h"

#include "base/kernel/syscall.h"
#include "base/loader/libc.h"

uint64_t clock_read(clockid_t clock)
{
	struct timespec time;

	LIBC(clock_gettime)(clock, &time);
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

void clock_sleep(uint64_t time)
{
	const struct timespec length = clock_timespec(time);

	sys_call(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &length, NULL);
}
