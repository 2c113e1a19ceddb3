/* SPDX-License-Identifier: MIT */
/* A futex lock that knows its holder and, in the checked build, its rank. */
#ifndef FALLOW_BASE_THREADS_LOCK_H
#define FALLOW_BASE_THREADS_LOCK_H

#include "base/checkers.h"
#include "base/message.h"
#include "base/threads/atomic.h"
#include "base/threads/critical.h"
#include "base/threads/rank.h"

/* The low bits of a lock's state. The other bits identify its holder. */
enum lock_flag {
	LOCK_HELD = 1,
	LOCK_AWAITED = 2,
	LOCK_FOR_FORK = 4,
};

#define LOCK_FREE 0U

struct lock {
	_Atomic unsigned int state;
#if FALLOW_CHECKED
	enum lock_rank rank;
	bool is_nested; /* its holder already had a lock of this rank, and got this by lock_try() */
#endif
};

/* Only the checked build keeps the rank, so in others a static lock takes no room in the file. */
#if FALLOW_CHECKED
#define LOCK_INITIALIZER(lock_rank) \
	{                           \
		.rank = (lock_rank) \
	}
#else
#define LOCK_INITIALIZER(lock_rank) \
	{                           \
		LOCK_FREE           \
	}
#endif

static inline void lock_init(struct lock *lock, UNUSED enum lock_rank rank)
{
	*lock = (struct lock)LOCK_INITIALIZER(rank);
}

#define lock_assert_held(lock) ASSERT(critical_holds_all_locks || lock_is_mine(lock))

#if FALLOW_CHECKED
/* Aborts if this thread holds a lock of the same or a later rank. lock_try() is exempt. */
void lock_check_order(const struct lock *lock);
void lock_record_rank(struct lock *lock, bool is_held);

/*
 * These bracket code that a signal handler may run while the interrupted call holds any locks. That
 * code cannot keep to the order, and must avoid deadlock by other means.
 */
void lock_order_suspend(void);
void lock_order_resume(void);
#else
#define lock_check_order(lock) ((void)0)
#define lock_record_rank(lock, is_held) ((void)0)
#define lock_order_suspend() ((void)0)
#define lock_order_resume() ((void)0)
#endif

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

/* The state of a lock that this thread holds. Threads' control blocks are over 2 KiB apart. */
static inline unsigned int lock_own_state(void)
{
	return (unsigned int)((uintptr_t)__builtin_thread_pointer() >> 11 << 3) | LOCK_HELD;
}

static inline bool lock_is_mine(const struct lock *lock)
{
	return (relaxed_load(&lock->state) & ~(unsigned int)(LOCK_AWAITED | LOCK_FOR_FORK)) ==
	       lock_own_state();
}

static inline bool lock_take_if_free(struct lock *lock, unsigned int state)
{
	unsigned int expected = LOCK_FREE;

	return atomic_compare_exchange_strong_explicit(&lock->state, &expected, state,
						       memory_order_acquire, memory_order_relaxed);
}

static inline void lock_note_taken(struct lock *lock)
{
	lock_record_rank(lock, true);
	if (unlikely(checkers.watch_threads))
		checkers_acquire(lock);
}

static inline bool lock_try(struct lock *lock)
{
	critical_section_begin();
	if (unlikely(critical_holds_all_locks) || lock_take_if_free(lock, lock_own_state())) {
		lock_note_taken(lock);
		return true;
	}
	critical_section_end();
	return false;
}

static inline void lock_acquire(struct lock *lock)
{
	lock_check_order(lock);
	critical_section_begin();
	if (likely(!critical_holds_all_locks) &&
	    unlikely(!lock_take_if_free(lock, lock_own_state())))
		lock_wait(lock);
	lock_note_taken(lock);
}

static inline void lock_release(struct lock *lock)
{
	lock_assert_held(lock);
	lock_record_rank(lock, false);
	if (unlikely(checkers.watch_threads))
		checkers_release(lock);
	if (likely(!critical_holds_all_locks) &&
	    unlikely(atomic_exchange_explicit(&lock->state, LOCK_FREE, memory_order_release) &
		     LOCK_AWAITED))
		lock_wake(lock);
	critical_section_end();
}

/* For a loop that takes the lock again at once: lets a thread that was waiting go first. */
void lock_release_fairly(struct lock *lock);

/*
 * Takes @lock for a fork, unless this thread holds it already or clock_now() reaches @deadline first.
 * The second releases @lock only if the first took it. Neither checks or records a rank.
 */
void lock_acquire_for_fork(struct lock *lock, uint64_t deadline);
void lock_release_after_fork(struct lock *lock);

/* In the child of a fork: frees @lock if a vanished thread held it, and returns whether it did. */
bool lock_break(struct lock *lock);

#endif
