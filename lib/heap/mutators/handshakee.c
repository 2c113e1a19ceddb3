/* SPDX-License-Identifier: MIT */
/* Whoever takes away a thread's debt runs the function. */
#include "heap/mutators/handshakee.h"

#include <pthread.h>

#include "base/checkers.h"
#include "base/kernel/sys.h"
#include "base/threads/fork.h"
#include "heap/mutators/world.h"

#define LOCK_HAS_WAITERS (1U << 31)

/* A claimed thread's state is a stamp. */
enum handshakee_state {
	HANDSHAKEE_RUNNING,
	HANDSHAKEE_BLOCKING,
	HANDSHAKEE_FIRST_STAMP,
};

static THREAD_LOCAL bool is_in_function;

static unsigned int handshake_stamp(void)
{
	fork_notice();
	return HANDSHAKEE_FIRST_STAMP + fork_count;
}

static bool handshake_is_locked(unsigned int word)
{
	return (word & ~LOCK_HAS_WAITERS) == handshake_stamp();
}

void handshake_lock(_Atomic unsigned int *word)
{
	unsigned int seen = *word;

	if (handshake_is_locked(seen) ||
	    !atomic_compare_exchange_strong(word, &seen, handshake_stamp())) {
		while (handshake_is_locked(
			atomic_exchange(word, handshake_stamp() | LOCK_HAS_WAITERS)))
			sys_futex_wait(word, handshake_stamp() | LOCK_HAS_WAITERS, NEVER);
	}
	checkers_acquire(word);
}

void handshake_unlock(_Atomic unsigned int *word)
{
	checkers_release(word);
	if (atomic_exchange(word, 0) & LOCK_HAS_WAITERS)
		sys_futex_wake(word);
}

void handshake_call(struct thread *thread, handshake_function *function, void *data)
{
	const bool was_in_function = is_in_function;
	int cancellation;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
	is_in_function = true;
	function(&thread->public, data);
	is_in_function = was_in_function;
	pthread_setcancelstate(cancellation, NULL);
}

bool handshake_is_calling(void)
{
	return is_in_function;
}

static void handshake_ring(struct handshake *handshake)
{
	handshake->events++;
	sys_futex_wake(&handshake->events);
}

void handshakee_ask(struct thread *thread)
{
	handshake_of(thread->heap)->owing++;
	thread->handshakee.owes = handshake_stamp();
}

static bool handshakee_take_debt(struct thread *thread)
{
	return thread->handshakee.owes &&
	       atomic_exchange(&thread->handshakee.owes, 0) == handshake_stamp();
}

static void handshakee_run(struct thread *thread)
{
	struct handshake *handshake = handshake_of(thread->heap);

	if (!handshakee_take_debt(thread))
		return;
	checkers_acquire(handshake);
	thread->without_safepoints++;
	handshake_call(thread, handshake->function, handshake->data);
	thread->without_safepoints--;
	checkers_release(handshake);
	handshake->owing--;
	handshake_ring(handshake);
}

static void handshakee_serve_one(struct thread *thread)
{
	/* A fork may have left the request behind. */
	if (!handshake_is_locked(handshake_of(thread->heap)->turn) &&
	    (relaxed_load(&thread->heap->mutators.requests) & REQUEST_HANDSHAKE)) {
		thread->heap->mutators.requests &= ~(unsigned int)REQUEST_HANDSHAKE;
		if (handshake_is_locked(handshake_of(thread->heap)->turn))
			thread->heap->mutators.requests |= REQUEST_HANDSHAKE;
	}
	handshakee_run(thread);
}

void handshakee_serve(struct thread *thread)
{
	const bool may_park = thread->mutator && !thread->mutator->unparkable;

	world_for_each_attachment(each) {
		if (each == thread || (may_park && each->mutator == thread->mutator))
			handshakee_serve_one(each);
	}
}

void handshakee_serve_if_blocking(struct thread *thread)
{
	struct handshakee *handshakee = &thread->handshakee;
	unsigned int state = handshakee->state;

	if (!handshakee->owes || state == HANDSHAKEE_RUNNING ||
	    !atomic_compare_exchange_strong(&handshakee->state, &state, handshake_stamp()))
		return;
	checkers_acquire(handshakee);
	handshakee_run(thread);
	checkers_release(handshakee);
	handshakee->state = HANDSHAKEE_BLOCKING;
	sys_futex_wake(&handshakee->state);
}

void handshakee_begin_blocking(struct thread *thread)
{
	if (unlikely(checkers.any))
		checkers_release(&thread->handshakee);
	thread->handshakee.state = HANDSHAKEE_BLOCKING;
	if (unlikely(thread->handshakee.owes))
		handshake_ring(handshake_of(thread->heap));
}

void handshakee_end_blocking(struct thread *thread)
{
	_Atomic unsigned int *state = &thread->handshakee.state;

	for (unsigned int seen = HANDSHAKEE_BLOCKING;
	     unlikely(!atomic_compare_exchange_strong(state, &seen, HANDSHAKEE_RUNNING));) {
		if (seen == handshake_stamp()) {
			sys_futex_wait(state, seen, NEVER);
			seen = HANDSHAKEE_BLOCKING;
		} else if (seen != HANDSHAKEE_BLOCKING) {
			/* It was claimed by an asker that a fork has left behind. */
			thread->without_safepoints = 0;
		}
	}
	if (unlikely(checkers.any))
		checkers_acquire(&thread->handshakee);
}

void handshakee_leave(struct thread *thread)
{
	struct handshake *handshake = handshake_of(thread->heap);

	if (!handshakee_take_debt(thread))
		return;
	handshake->has_lost_one = true;
	handshake->owing--;
	handshake_ring(handshake);
}
