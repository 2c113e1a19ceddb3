/* SPDX-License-Identifier: MIT */
/* The lock's contended paths, its part in a fork, and the check of the lock order. */
#include "base/threads/lock.h"

#include "base/kernel/clock.h"
#include "base/kernel/sys.h"

/* A few microseconds: longer than malloc holds a lock for a batch, and shorter than a sleep. */
#define SPINS 200
#define TIME_TO_WAKE (100 * MICROSECOND)

#if FALLOW_CHECKED
static THREAD_LOCAL uint32_t held_ranks; /* a bit for each */
static THREAD_LOCAL unsigned char order_suspensions;

_Static_assert(RANK_COUNT <= 32, "each rank has a bit");

void lock_check_order(const struct lock *lock)
{
	ASSERT(lock->rank);
	if (held_ranks >> lock->rank && !critical_holds_all_locks && !order_suspensions)
		message_abort("lock order: waiting for rank %d while holding rank %u", lock->rank,
			      size_log2(held_ranks));
}

/* Called with @lock held. A signal handler that interrupts this leaves @held_ranks as it found it. */
void lock_record_rank(struct lock *lock, bool is_held)
{
	const uint32_t bit = UINT32_C(1) << lock->rank;

	if (critical_holds_all_locks)
		return;
	if (is_held) {
		lock->is_nested = held_ranks & bit;
		held_ranks |= bit;
	} else if (!lock->is_nested) {
		held_ranks &= ~bit;
	}
}

void lock_order_suspend(void)
{
	order_suspensions++;
}

void lock_order_resume(void)
{
	ASSERT(order_suspensions);
	order_suspensions--;
}
#endif

/* Gives the lock the state @mine, unless @deadline comes first. */
static void lock_wait_until(struct lock *lock, unsigned int mine, uint64_t deadline)
{
	for (unsigned int spin = 0; spin < SPINS; spin++) {
		if (relaxed_load(&lock->state) == LOCK_FREE && lock_take_if_free(lock, mine))
			return;
		lock_pause();
	}
	/* Other threads may be asleep too, so a thread that has slept takes the lock as awaited. */
	while (!lock_take_if_free(lock, mine | LOCK_AWAITED)) {
		unsigned int state = relaxed_load(&lock->state);

		if (state == LOCK_FREE ||
		    !atomic_compare_exchange_strong(&lock->state, &state, state | LOCK_AWAITED))
			continue;
		if (deadline != NEVER && clock_now() >= deadline)
			return;
		sys_futex_wait(&lock->state, state | LOCK_AWAITED, deadline);
	}
}

void lock_wait(struct lock *lock)
{
	lock_wait_until(lock, lock_own_state(), NEVER);
}

void lock_wake(struct lock *lock)
{
	sys_futex_wake(&lock->state);
}

void lock_release_fairly(struct lock *lock)
{
	bool awaited = relaxed_load(&lock->state) & LOCK_AWAITED;
	_Atomic unsigned int never_woken = 0;

	lock_release(lock);
	if (awaited && !critical_holds_all_locks)
		sys_futex_wait(&never_woken, 0, clock_now() + TIME_TO_WAKE);
}

void lock_acquire_for_fork(struct lock *lock, uint64_t deadline)
{
	if (!lock_is_mine(lock))
		lock_wait_until(lock, lock_own_state() | LOCK_FOR_FORK, deadline);
}

void lock_release_after_fork(struct lock *lock)
{
	if (lock_is_mine(lock) && (relaxed_load(&lock->state) & LOCK_FOR_FORK) &&
	    (atomic_exchange_explicit(&lock->state, LOCK_FREE, memory_order_release) &
	     LOCK_AWAITED))
		lock_wake(lock);
}

bool lock_break(struct lock *lock)
{
	if (relaxed_load(&lock->state) == LOCK_FREE || lock_is_mine(lock))
		return false;
	relaxed_store(&lock->state, LOCK_FREE);
	return true;
}
