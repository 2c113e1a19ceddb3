/* SPDX-License-Identifier: MIT */
/* Threads are stopped and scanned wherever they are; fibers; fork. */
#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

#include "selftests/libgc/support/watch.h"

#include <gc/gc_mark.h>

#define WORKERS 4

static sem_t ready, released;
static _Atomic bool is_over;
static _Atomic size_t interruptions;

static void await(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		continue;
}

static pthread_t start(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, run, argument));
	return thread;
}

static void *finish(pthread_t thread)
{
	void *result;

	ASSERT_EQ(0, pthread_join(thread, &result));
	return result;
}

FIXTURE(threads){};

FIXTURE_SETUP(threads)
{
	GC_INIT();
	sem_init(&ready, 0, 0);
	sem_init(&released, 0, 0);
}

static void *wait_here(void *unused)
{
	sem_post(&ready);
	await(&released);
	return unused;
}

static void *hold_and_wait(void *unused)
{
	void *slots[CROWD];

	watch_fill(slots, CROWD);
	wait_here(NULL);
	GC_reachable_here(slots);
	return unused;
}

static void expect_kept_until_it_ends(pthread_t thread, size_t count)
{
	await(&ready);
	EXPECT_ALL_LIVE(count);
	sem_post(&released);
	finish(thread);
	EXPECT_NEARLY_ALL_DIE();
}

TEST_F(threads, stack_keeps_objects_until_its_thread_ends)
{
	expect_kept_until_it_ends(start(hold_and_wait, NULL), CROWD);
}

static void *block_signals_and_wait(void *unused)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	return hold_and_wait(unused);
}

TEST_F(threads, thread_that_blocks_every_signal_is_stopped)
{
	expect_kept_until_it_ends(start(block_signals_and_wait, NULL), CROWD);
}

static void *register_and_wait(void *leaves_properly)
{
	struct GC_stack_base base;

	EXPECT_FALSE(GC_thread_is_registered());
	ASSERT_EQ(GC_SUCCESS, GC_get_stack_base(&base));
	EXPECT_EQ(GC_SUCCESS, GC_register_my_thread(&base));
	EXPECT_EQ(GC_DUPLICATE, GC_register_my_thread(&base));
	hold_and_wait(NULL);
	if (leaves_properly)
		EXPECT_EQ(GC_SUCCESS, GC_unregister_my_thread());
	return NULL;
}

TEST_F(threads, foreign_thread_registers_itself)
{
	GC_allow_register_threads();
	expect_kept_until_it_ends(process_start_thread(register_and_wait, &ready), CROWD);
}

TEST_F(threads, foreign_thread_may_end_without_unregistering)
{
	GC_allow_register_threads();
	expect_kept_until_it_ends(process_start_thread(register_and_wait, NULL), CROWD);
}

static void *sleep_undisturbed(void *unused)
{
	sem_post(&ready);
	while (!is_over)
		interruptions += usleep(20000) && errno == EINTR;
	return GC_call_with_gc_active(hold_and_wait, unused);
}

static void *hold_and_block(void *unused)
{
	void *slots[CROWD];

	watch_fill(slots, CROWD);
	GC_do_blocking(sleep_undisturbed, NULL);
	GC_reachable_here(slots);
	return unused;
}

TEST_F(threads, blocked_thread_gets_no_signal_and_keeps_its_objects)
{
	const pthread_t thread = start(hold_and_block, NULL);

	await(&ready);
	for (size_t i = 0; i < 10; i++)
		EXPECT_ALL_LIVE(CROWD);
	EXPECT_EQ(0, interruptions);
	is_over = true;
	expect_kept_until_it_ends(thread, 2 * CROWD);
}

static void *pass_on(void *argument)
{
	if ((uintptr_t)argument / 32 % 2)
		pthread_exit(argument);
	return argument;
}

TEST_F(threads, argument_and_result_are_kept_in_between)
{
	pthread_t threads[40];

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		threads[i] = start(pass_on, watch_new(24));
	for (size_t i = 0; i < 5; i++)
		EXPECT_ALL_LIVE(ARRAY_SIZE(threads));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		EXPECT_NE(NULL, finish(threads[i]));
	EXPECT_NEARLY_ALL_DIE();
}

TEST_F(threads, cancelled_thread_is_forgotten)
{
	const pthread_t thread = start(hold_and_wait, NULL);

	await(&ready);
	EXPECT_EQ(0, pthread_cancel(thread));
	EXPECT_EQ(PTHREAD_CANCELED, finish(thread));
	EXPECT_NEARLY_ALL_DIE();
}

TEST_F(threads, thread_may_be_cancelled_as_it_is_stopped)
{
	for (size_t i = 0; i < 300; i++) {
		const pthread_t thread = start(wait_here, NULL);

		await(&ready);
		sched_yield();
		EXPECT_EQ(0, pthread_cancel(thread));
		GC_gcollect();
		EXPECT_EQ(PTHREAD_CANCELED, finish(thread));
	}
}

static _Atomic size_t turns;

static void *count_turns(void *unused)
{
	sem_post(&ready);
	while (!is_over)
		turns++;
	return unused;
}

TEST_F(threads, external_stop_outlasts_a_collection_inside_it)
{
	const pthread_t thread = start(count_turns, NULL);
	size_t before;

	await(&ready);
	GC_stop_world_external();
	before = turns;
	GC_gcollect();
	usleep(50000);
	EXPECT_EQ(before, turns);
	GC_start_world_external();
	is_over = true;
	finish(thread);
}

static ucontext_t outside, fiber;

static void *move_bottom(void *base)
{
	GC_set_stackbottom(NULL, base);
	return NULL;
}

static void run_fiber(void)
{
	void *slots[CROWD];

	watch_fill(slots, CROWD);
	EXPECT_ALL_LIVE(CROWD);
	GC_reachable_here(slots);
}

/* Returns the bottom of its stack. */
static char *prepare_fiber(void)
{
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = malloc(MIB), .ss_size = MIB };
	fiber.uc_link = &outside;
	makecontext(&fiber, run_fiber, 0);
	return (char *)fiber.uc_stack.ss_sp + MIB;
}

TEST_F(threads, stack_of_a_fiber_is_scanned)
{
	struct GC_stack_base own, its = { prepare_fiber() };

	GC_get_my_stackbottom(&own);
	GC_call_with_alloc_lock(move_bottom, &its);
	swapcontext(&outside, &fiber);
	GC_call_with_alloc_lock(move_bottom, &own);
	EXPECT_NEARLY_ALL_DIE();
}

static struct GC_stack_base late_base;
static GC_push_other_roots_proc push_before;

static void move_bottom_and_push(void)
{
	GC_set_stackbottom(NULL, &late_base);
	push_before();
}

/* As Crystal does with several threads. */
TEST_F(threads, bottom_may_be_given_only_as_roots_are_pushed)
{
	push_before = GC_get_push_other_roots();
	GC_set_push_other_roots(move_bottom_and_push);
	late_base.mem_base = prepare_fiber();
	swapcontext(&outside, &fiber);
}

static void collect_in_handler(int number)
{
	(void)number;
	EXPECT_ALL_LIVE(CROWD);
}

TEST_F(threads, both_stacks_are_scanned_from_a_handler)
{
	const struct sigaction action = { .sa_handler = collect_in_handler,
					  .sa_flags = SA_ONSTACK };
	const stack_t alternate = { .ss_sp = malloc(MIB), .ss_size = MIB };
	struct GC_stack_base base;
	void *slots[CROWD];

	GC_get_my_stackbottom(&base);
	GC_register_altstack((char *)base.mem_base - 8 * MIB, 8 * MIB, alternate.ss_sp, MIB);
	ASSERT_EQ(0, sigaltstack(&alternate, NULL));
	ASSERT_EQ(0, sigaction(SIGUSR1, &action, NULL));
	watch_fill(slots, CROWD);
	ASSERT_EQ(0, raise(SIGUSR1));
	GC_reachable_here(slots);
}

static void *swallow_a_signal(void *unused)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, GC_get_suspend_signal());
	sigprocmask(SIG_BLOCK, &signals, NULL);
	sem_post(&ready);
	while (sigwaitinfo(&signals, NULL) < 0)
		continue;
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
	await(&released);
	return unused;
}

TEST_F(threads, lost_signal_is_sent_again)
{
	const pthread_t thread = start(swallow_a_signal, NULL);

	await(&ready);
	GC_gcollect();
	EXPECT_EQ(1, GC_get_gc_no());
	sem_post(&released);
	finish(thread);
}

static struct rlimit queue_limit;

static void lift_limit(GC_EventType event, void *thread)
{
	(void)thread;
	if (event == GC_EVENT_THREAD_SUSPENDED)
		setrlimit(RLIMIT_SIGPENDING, &queue_limit);
}

TEST(signal_that_finds_the_queue_full_is_sent_again)
{
	pthread_t thread;

	GC_set_suspend_signal(SIGRTMIN + 3);
	sem_init(&ready, 0, 0);
	sem_init(&released, 0, 0);
	thread = start(hold_and_wait, NULL);
	await(&ready);
	ASSERT_EQ(0, getrlimit(RLIMIT_SIGPENDING, &queue_limit));
	ASSERT_EQ(0, setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){ 0, queue_limit.rlim_max }));
	ASSERT_EQ(EAGAIN, pthread_kill(thread, SIGRTMIN + 3));
	GC_set_on_thread_event(lift_limit);
	EXPECT_ALL_LIVE(CROWD);
	sem_post(&released);
	finish(thread);
}

/* Its pattern follows. */
struct parcel {
	struct parcel *inner;
	size_t size;
};

static struct parcel *_Atomic shelf[4096];

static struct parcel *parcel_new(uint64_t *random, struct parcel *inner)
{
	const uint64_t roll = pattern_random(random);
	const size_t size = roll % 500 ? roll / 500 % 200 : roll / 500 % (400 * KIB);
	struct parcel *parcel = GC_malloc(sizeof(*parcel) + size);

	ASSERT_TRUE(pattern_is_zero(parcel, sizeof(*parcel) + size));
	*parcel = (struct parcel){ inner, size };
	pattern_fill(parcel + 1, size, (uintptr_t)parcel);
	return parcel;
}

static void exchange_parcels(uint64_t seed, size_t rounds)
{
	for (size_t i = 0; i < rounds; i++) {
		struct parcel *_Atomic *place = &shelf[pattern_random(&seed) % ARRAY_SIZE(shelf)];
		struct parcel *parcel = atomic_exchange(place, NULL);

		for (const struct parcel *each = parcel; each; each = each->inner)
			ASSERT_TRUE(pattern_holds(each + 1, each->size, (uintptr_t)each));
		if (parcel && i % 4 == 0)
			parcel->inner = parcel_new(&seed, NULL);
		else if (parcel && i % 4 == 1)
			GC_free(parcel), parcel = NULL;
		else
			parcel = parcel_new(&seed, i % 4 == 2 ? parcel : NULL);
		*place = parcel;
	}
}

static void *exchange_briefly(void *seed)
{
	exchange_parcels((uintptr_t)seed, 2000);
	return NULL;
}

static void *exchange_in_relays(void *seed)
{
	for (char *next = seed; !is_over; next += WORKERS)
		finish(start(exchange_briefly, next));
	return NULL;
}

static void exchange_in_child(void)
{
	const pthread_t thread = start(exchange_briefly, NULL);

	GC_gcollect();
	exchange_parcels(1, 5000);
	finish(thread);
}

FIXTURE(busy){};
FIXTURE_VARIANT(busy){};
FIXTURE_VARIANT_ADD(busy, plain){};
FIXTURE_VARIANT_ADD_WITH(busy, stressed, .env = { "FALLOW_STRESS=2000", "GC_MARKERS=3" }){};

TEST_F_TIMEOUT(busy, threads_that_come_and_go_and_fork_lose_nothing, 120)
{
	pthread_t workers[WORKERS];

	GC_set_handle_fork(1);
	GC_INIT();
	for (size_t i = 0; i < WORKERS; i++)
		workers[i] = start(exchange_in_relays, (void *)i);
	for (size_t i = 0; i < 8; i++) {
		exchange_parcels(i, 5000);
		EXPECT_EQ(0, spawn_fork(exchange_in_child));
	}
	is_over = true;
	for (size_t i = 0; i < WORKERS; i++)
		finish(workers[i]);
	EXPECT_GT(GC_get_gc_no(), 3);
}

TEST_HARNESS_MAIN
