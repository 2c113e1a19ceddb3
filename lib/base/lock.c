/* SPDX-License-Identifier: MIT */
/* The contended paths of the lock. */
#include "base/lock.h"

#include "base/clock.h"
#include "base/sys.h"

/* A few microseconds: longer than a batch of blocks holds a lock, shorter than a sleep. */
#define SPINS 200
#define TIME_TO_WAKE (100 * MICROSECOND)

THREAD_LOCAL bool lock_holding_all;

void lock_wait(struct lock *lock)
{
	for (unsigned int spin = 0; spin < SPINS; spin++) {
		lock_pause();
		if (relaxed_load(&lock->state) == LOCK_FREE && lock_try(lock))
			return;
	}
	while (atomic_exchange_explicit(&lock->state, LOCK_AWAITED, memory_order_acquire) !=
	       LOCK_FREE)
		sys_futex_wait(&lock->state, LOCK_AWAITED, NEVER);
}

void lock_wake(struct lock *lock)
{
	sys_futex_wake(&lock->state);
}

void lock_release_fairly(struct lock *lock)
{
	bool awaited = relaxed_load(&lock->state) == LOCK_AWAITED;
	_Atomic unsigned int never_woken = 0;

	lock_release(lock);
	if (awaited && !lock_holding_all)
		sys_futex_wait(&never_woken, 0, clock_now() + TIME_TO_WAKE);
}

bool lock_break(struct lock *lock)
{
	if (relaxed_load(&lock->state) == LOCK_FREE)
		return false;
	relaxed_store(&lock->state, LOCK_FREE);
	return true;
}
