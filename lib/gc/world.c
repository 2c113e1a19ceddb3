/* SPDX-License-Identifier: MIT */
/*
 * The thread that stops a world raises a flag and then reads each mutator's state. A mutator sets its state and
 * then reads the flag. Both are sequentially consistent, so at least one of them sees the other.
 */
#include "gc/world.h"

#include <errno.h>
#include <unistd.h>

#include "base/checkers.h"
#include "base/kernel/clock.h"
#include "base/kernel/sys.h"

/* Where mutators poll, most stops are complete, or over, sooner than a sleep would be. */
#define SPINS 2000

/* A signal may be lost, or taken by sigwait(). It is sent again after this long, and then ever less often. */
#define RESEND_FIRST (2 * MILLISECOND)
#define RESEND_LAST (100 * MILLISECOND)
#define PATIENCE (10 * SECOND)

/* A thread that has not polled by then is named. */
#define POLL_PATIENCE SECOND

/* Returns whether *@word has ceased to be @value by @deadline. */
static bool gc_world_await_change(const struct gc_world *world, _Atomic unsigned int *word,
				  unsigned int value, uint64_t deadline)
{
	for (unsigned int spins = relaxed_load(&world->spins) ? SPINS : 0; spins && *word == value;
	     spins--)
		lock_pause();
	while (*word == value && (deadline == NEVER || clock_now() < deadline))
		sys_futex_wait(word, value, deadline);
	return *word != value;
}

void gc_mutator_park(struct gc_mutator *mutator)
{
	if (unlikely(checkers.watch_threads))
		checkers_release(&mutator->world->lock);
	mutator->state = GC_PARKED;
	if (mutator->world->is_stopping)
		sys_futex_wake(&mutator->state);
}

void gc_mutator_unpark(struct gc_mutator *mutator)
{
	for (;;) {
		mutator->state = GC_RUNNING;
		if (!mutator->world->is_stopping)
			break;
		gc_mutator_park(mutator);
		gc_world_await_change(mutator->world, &mutator->world->is_stopping, true, NEVER);
	}
	if (unlikely(checkers.watch_threads))
		checkers_acquire(&mutator->world->lock);
}

void gc_mutator_wait_and_help(struct gc_mutator *mutator)
{
	struct gc_world *world = mutator->world;
	struct gc_volunteers *volunteers = &world->volunteers;

	volunteers->count++;
	gc_mutator_park(mutator);
	for (unsigned int calls; calls = volunteers->calls, world->is_stopping;) {
		gc_markers_volunteer(volunteers);
		gc_world_await_change(world, &volunteers->calls, calls, NEVER);
	}
	volunteers->count--;
	gc_mutator_unpark(mutator);
}

void gc_world_add(struct gc_world *world, struct gc_mutator *mutator)
{
	lock_assert_held(&world->lock);
	mutator->world = world;
	list_push_back(&world->mutators, &mutator->link);
}

void gc_world_remove(struct gc_mutator *mutator)
{
	ASSERT(list_link_is_sound(&mutator->link));
	list_remove(&mutator->link);
}

/* A full queue of signals only loses this one. */
bool gc_mutator_signal(struct gc_mutator *mutator)
{
	const int error = (int)sys_call(SYS_tgkill, getpid(), mutator->id, mutator->world->signal);

	lock_assert_held(&mutator->world->lock);
	if (error == -ESRCH)
		mutator->state = GC_VANISHED;
	else if (error && error != -EAGAIN)
		message_abort("cannot stop thread %d: %s", (int)mutator->id, message_error(error));
	return error != -ESRCH;
}

static void gc_world_signal_running(struct gc_world *world, bool complains)
{
	list_for_each(mutator, &world->mutators, struct gc_mutator, link) {
		if (mutator->state == GC_RUNNING && gc_mutator_signal(mutator) && complains)
			message_warn("the collector is waiting for thread %d to take signal %d",
				     (int)mutator->id, world->signal);
	}
}

void gc_world_request_stop(struct gc_world *world)
{
	size_t running = 0;

	lock_assert_held(&world->lock);
	list_for_each(mutator, &world->mutators, struct gc_mutator, link)
		running += relaxed_load(&mutator->state) == GC_RUNNING;
	/* Those that have yet to leave the last stop are about to run. */
	relaxed_store(&world->spins, running + world->volunteers.count < world->cpus);
	world->is_stopping = true;
	if (world->signal)
		gc_world_signal_running(world, false);
}

static void gc_world_await_signals(struct gc_world *world)
{
	uint64_t wait = RESEND_FIRST, waited = 0;

	list_for_each(mutator, &world->mutators, struct gc_mutator, link) {
		while (!gc_world_await_change(world, &mutator->state, GC_RUNNING,
					      clock_now() + wait)) {
			gc_world_signal_running(world,
						waited < PATIENCE && waited + wait >= PATIENCE);
			waited += wait;
			wait = size_min(2 * wait, RESEND_LAST);
		}
	}
}

static void gc_world_name_running(struct gc_world *world)
{
	list_for_each(mutator, &world->mutators, struct gc_mutator, link) {
		if (mutator->state != GC_RUNNING || mutator->was_named)
			continue;
		mutator->was_named = true;
		message_warn(
			"thread %d has kept a shared heap's threads waiting for a second: it must "
			"call fallow_safepoint(), or declare a blocking call",
			(int)mutator->id);
	}
}

static void gc_world_await_polls(struct gc_world *world)
{
	uint64_t deadline = clock_now() + POLL_PATIENCE;

	list_for_each(mutator, &world->mutators, struct gc_mutator, link) {
		while (!gc_world_await_change(world, &mutator->state, GC_RUNNING, deadline)) {
			gc_world_name_running(world);
			deadline = NEVER;
		}
	}
}

void gc_world_await_stop(struct gc_world *world)
{
	ASSERT(world->is_stopping);
	(world->signal ? gc_world_await_signals : gc_world_await_polls)(world);
	checkers_acquire(&world->lock);
}

void gc_world_resume(struct gc_world *world)
{
	lock_assert_held(&world->lock);
	checkers_release(&world->lock);
	world->is_stopping = false;
	world->volunteers.calls++;
	if (world->volunteers.count)
		sys_futex_wake_all(&world->volunteers.calls);
	sys_futex_wake_all(&world->is_stopping);
}

void gc_world_check(const struct gc_world *world)
{
	lock_assert_held(&world->lock);
	list_for_each(mutator, &world->mutators, struct gc_mutator, link) {
		REQUIRE(list_link_is_sound(&mutator->link) && mutator->world == world);
		REQUIRE(!world->signal || mutator->id > 0);
		REQUIRE(mutator->state != GC_VANISHED || world->signal);
	}
}
