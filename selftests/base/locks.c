/* SPDX-License-Identifier: MIT */
/* The checked build aborts on a wrong lock order or an unheld lock, and on nothing that is allowed. */
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/threads/fork.h"
#include "selftests/harness/harness.h"

_Static_assert(FALLOW_CHECKED,
	       "build.mk compiles this, the lock and fork as checked in every build");

#define WRONG_ORDER .signal = SIGABRT, .message = "fallow: lock order: *"
#define NOT_HELD .signal = SIGABRT, .message = "fallow: assertion failed: *lock_is_mine*"

static struct lock outer = LOCK_INITIALIZER(RANK_SERVICE);
static struct lock inner = LOCK_INITIALIZER(RANK_POOL);
static struct lock sibling = LOCK_INITIALIZER(RANK_POOL);

static void take_outer(void)
{
	lock_acquire(&outer);
	lock_release(&outer);
}

TEST(locks_may_be_taken_in_order_and_released_in_any)
{
	lock_acquire(&outer);
	lock_acquire(&inner);
	lock_assert_held(&outer);
	lock_release(&outer);
	EXPECT_TRUE(lock_is_mine(&inner));
	lock_release(&inner);
	take_outer();
}

TEST_WITH(wrong_order_aborts, WRONG_ORDER)
{
	lock_acquire(&inner);
	take_outer();
}

TEST_WITH(waiting_for_the_same_rank_aborts, WRONG_ORDER)
{
	lock_acquire(&inner);
	lock_acquire(&sibling);
}

TEST(a_lock_may_be_tried_out_of_order)
{
	lock_acquire(&inner);
	ASSERT_TRUE(lock_try(&outer));
	lock_release(&outer);
	lock_release(&inner);
	take_outer();
}

TEST_WITH(a_rank_stays_held_after_a_second_lock_of_it, WRONG_ORDER)
{
	lock_acquire(&inner);
	ASSERT_TRUE(lock_try(&sibling));
	lock_release(&sibling);
	take_outer();
}

TEST_WITH(asserting_a_free_lock_aborts, NOT_HELD)
{
	lock_assert_held(&outer);
}

TEST_WITH(releasing_a_free_lock_aborts, NOT_HELD)
{
	lock_release(&outer);
}

static void *acquire(void *lock)
{
	lock_acquire(lock);
	return NULL;
}

static void acquire_on_another_thread(struct lock *lock)
{
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, acquire, lock));
	ASSERT_EQ(0, pthread_join(thread, NULL));
}

TEST_WITH(asserting_another_threads_lock_aborts, NOT_HELD)
{
	acquire_on_another_thread(&outer);
	lock_assert_held(&outer);
}

TEST_WITH(a_broken_lock_keeps_its_rank, WRONG_ORDER)
{
	acquire_on_another_thread(&inner);
	ASSERT_TRUE(lock_break(&inner));
	lock_acquire(&inner);
	take_outer();
}

/* As a signal handler does, this forks while the thread holds a lock that ranks after the hooks'. */
static void fork_while_holding_inner(void)
{
	static const struct fork_hooks hooks = { .prepare = take_outer, .child = take_outer };
	pid_t child;
	int status;

	fork_register(FORK_SERVICE, &hooks);
	lock_acquire(&inner);
	child = fork();
	if (!child)
		_exit(0);
	ASSERT_EQ(child, waitpid(child, &status, 0));
	ASSERT_EQ(0, status);
}

TEST(an_interrupting_fork_is_exempt_from_the_order)
{
	fork_while_holding_inner();
}

TEST_WITH(the_order_holds_again_after_such_a_fork, WRONG_ORDER)
{
	fork_while_holding_inner();
	take_outer();
}

TEST_HARNESS_MAIN
