/* SPDX-License-Identifier: MIT */
/* A futex lock that needs no initialising, and that a forking thread passes through. */
#ifndef FALLOW_BASE_LOCK_H
#define FALLOW_BASE_LOCK_H

#include <stdbool.h>

#include "base/atomic.h"
#include "base/compiler.h"

enum lock_state {
	LOCK_FREE,
	LOCK_HELD,
	LOCK_AWAITED,
};

struct lock {
	_Atomic unsigned int state;
};

/*
 * Set while this thread holds every lock for fork(). Other libraries' fork handlers may allocate
 * in that time, and must neither wait for the locks nor release them.
 */
extern THREAD_LOCAL bool lock_holding_all;

void lock_wait(struct lock *lock);
void lock_wake(struct lock *lock);

/* One turn of a spin. */
static inline void lock_pause(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("isb");
#endif
}

static inline bool lock_try(struct lock *lock)
{
	unsigned int expected = LOCK_FREE;

	return unlikely(lock_holding_all) ||
	       atomic_compare_exchange_strong_explicit(&lock->state, &expected, LOCK_HELD,
						       memory_order_acquire, memory_order_relaxed);
}

static inline void lock_acquire(struct lock *lock)
{
	if (unlikely(!lock_try(lock)))
		lock_wait(lock);
}

static inline void lock_release(struct lock *lock)
{
	if (unlikely(lock_holding_all))
		return;
	if (atomic_exchange_explicit(&lock->state, LOCK_FREE, memory_order_release) == LOCK_AWAITED)
		lock_wake(lock);
}

/* For a loop that takes the lock again at once: lets a thread that was waiting go first. */
void lock_release_fairly(struct lock *lock);

/* In the child of a fork: frees the lock, and says whether a vanished thread was holding it. */
bool lock_break(struct lock *lock);

#endif
