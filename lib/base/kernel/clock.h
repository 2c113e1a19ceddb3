/* SPDX-License-Identifier: MIT */
/* Monotonic time, in nanoseconds. */
#ifndef FALLOW_BASE_KERNEL_CLOCK_H
#define FALLOW_BASE_KERNEL_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define NEVER UINT64_MAX

uint64_t clock_read(clockid_t clock);

static inline uint64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

/* Up to a scheduler tick behind clock_now(), and several times cheaper. */
static inline uint64_t clock_roughly_now(void)
{
	return clock_read(CLOCK_MONOTONIC_COARSE);
}

static inline struct timespec clock_timespec(uint64_t time)
{
	return (struct timespec){ (time_t)(time / SECOND), (long)(time % SECOND) };
}

/* A signal may cut it short. */
void clock_sleep(uint64_t time);

static inline uint64_t clock_earlier(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

#endif
