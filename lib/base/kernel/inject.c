/* SPDX-License-Identifier: MIT */
/* Counts the attempts at each call, and fails those that a test has asked for. */
#include "base/kernel/inject.h"

#include "base/threads/atomic.h"

static struct injection {
	_Atomic unsigned int period;
	_Atomic unsigned int attempts;
	_Atomic unsigned int failures;
	_Atomic int error;
} injections[INJECT_CALL_COUNT];

void fallow_inject(enum inject_call call, unsigned int period, int error)
{
	if (period)
		atomic_store(&injections[call].error, error);
	atomic_store(&injections[call].attempts, 0);
	atomic_store(&injections[call].period, period);
}

unsigned int fallow_injected(enum inject_call call)
{
	return atomic_load(&injections[call].failures);
}

int inject_failure(enum inject_call call)
{
	struct injection *injection = &injections[call];
	unsigned int period = atomic_load(&injection->period);

	if (likely(!period) || (relaxed_add(&injection->attempts, 1) + 1) % period)
		return 0;
	relaxed_add(&injection->failures, 1);
	return -atomic_load(&injection->error);
}
