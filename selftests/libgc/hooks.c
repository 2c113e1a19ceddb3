// SPDX-License-Identifier: MIT
/* Callbacks, suspension, counters and variables, as gc.h and libgc's list of variables describe them. */
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "selftests/libgc/support/either.h"

#include <gc/javaxfc.h>

typedef void corrector(void **top, void *thread);

/* From libgc 8.2.4. */
__attribute__((weak)) void GC_set_sp_corrector(corrector *correct);
__attribute__((weak)) corrector *GC_get_sp_corrector(void);

FIXTURE_EITHER(hook);

static void *volatile kept[CROWD];
static size_t calls, patience;

static int stop_in_the_end(void)
{
	return ++calls > patience;
}

/* Long enough that marking it is asked about many times. */
static NOINLINE void keep_long_list(void)
{
	void **list = GC_malloc(sizeof(kept));

	watch_fill(list, CROWD);
	for (size_t i = 0; i < 500000; i++) {
		void **link = GC_malloc(16);

		*link = list;
		list = link;
	}
	kept[0] = list;
}

TEST_F(hook, collection_is_given_up_at_any_point_and_loses_nothing)
{
	keep_long_list();
	for (patience = 0; patience < 40; patience += 1 + patience / 2) {
		const GC_word before = GC_get_gc_no();

		calls = 0;
		ASSERT_EQ(0, GC_try_to_collect(stop_in_the_end));
		ASSERT_TRUE(GC_get_gc_no() == before && calls > patience);
		watch_churn(20 * MIB);
		ASSERT_EQ(CROWD, watch_count());
	}
	patience = SIZE_MAX;
	EXPECT_EQ(1, GC_try_to_collect(stop_in_the_end));
	EXPECT_ALL_LIVE(CROWD);
}

TEST_F(hook, default_stop_function_holds_collections_off)
{
	GC_stop_func never;
	GC_word before;

	GC_INIT();
	never = GC_get_stop_func();
	EXPECT_EQ(0, never());
	before = GC_get_gc_no();
	GC_set_stop_func(stop_in_the_end);
	watch_churn(8 * MIB);
	GC_gcollect();
	EXPECT_TRUE(GC_get_gc_no() == before && calls > 1);
	GC_gcollect_and_unmap();
	EXPECT_LT(before, GC_get_gc_no());
	before = GC_get_gc_no();
	GC_set_stop_func(never);
	GC_gcollect();
	EXPECT_LT(before, GC_get_gc_no());
}

static pthread_t worker;
static _Atomic size_t rounds;
static _Atomic bool is_over;

static void *work(void *unused)
{
	void *slots[CROWD];

	watch_fill(slots, CROWD);
	for (; !is_over; rounds++)
		GC_reachable_here(GC_malloc(rounds % 2000));
	GC_reachable_here(slots);
	return unused;
}

static void start_worker(void *(*run)(void *))
{
	GC_INIT();
	ASSERT_EQ(0, pthread_create(&worker, NULL, run, NULL));
	ASSERT_TRUE(EVENTUALLY(rounds));
}

static void end_worker(void)
{
	is_over = true;
	ASSERT_EQ(0, pthread_join(worker, NULL));
}

static void *idle(void *unused)
{
	for (; !is_over; rounds++)
		usleep(1000);
	return unused;
}

static int heard[2];

static void hear_of_thread(GC_EventType event, void *thread)
{
	if (pthread_equal((pthread_t)thread, worker) && calls < ARRAY_SIZE(heard))
		heard[calls] = (int)event;
	calls++;
}

TEST_F(hook, each_stopped_thread_is_announced)
{
	start_worker(idle);
	GC_set_on_thread_event(hear_of_thread);
	EXPECT_TRUE(GC_get_on_thread_event() == hear_of_thread);
	GC_gcollect();
	EXPECT_EQ(2, calls);
	EXPECT_EQ(GC_EVENT_THREAD_SUSPENDED, heard[0]);
	EXPECT_EQ(GC_EVENT_THREAD_UNSUSPENDED, heard[1]);
	end_worker();
}

TEST_F(hook, suspended_thread_stays_still_through_collections)
{
	start_worker(work);
	for (int i = 0; i < 20; i++) {
		size_t before;

		GC_suspend_thread(worker);
		GC_suspend_thread(worker);
		before = rounds;
		ASSERT_TRUE(GC_is_thread_suspended(worker));
		EXPECT_ALL_LIVE(CROWD);
		ASSERT_EQ(before, rounds);
		GC_resume_thread(worker);
		ASSERT_FALSE(GC_is_thread_suspended(worker));
		ASSERT_TRUE(EVENTUALLY(rounds != before));
	}
	end_worker();
	GC_suspend_thread(worker);
	EXPECT_FALSE(GC_is_thread_suspended(worker));
}

TEST_F(hook, new_thread_may_be_suspended_at_once)
{
	GC_INIT();
	ASSERT_EQ(0, pthread_create(&worker, NULL, idle, NULL));
	GC_suspend_thread(worker);
	EXPECT_TRUE(GC_is_thread_suspended(worker));
	GC_resume_thread(worker);
	end_worker();
}

static void *end_at_once(void *unused)
{
	rounds = (size_t)gettid();
	return unused;
}

TEST_F(hook, thread_that_has_ended_may_be_suspended_until_it_is_joined)
{
	start_worker(end_at_once);
	ASSERT_TRUE(EVENTUALLY(tgkill(getpid(), (pid_t)rounds, 0)));
	GC_suspend_thread(worker);
	EXPECT_TRUE(GC_is_thread_suspended(worker));
	GC_resume_thread(worker);
	EXPECT_FALSE(GC_is_thread_suspended(worker));
	end_worker();
}

static void *suspend_itself(void *unused)
{
	rounds = 1;
	GC_suspend_thread(pthread_self());
	rounds = 2;
	return unused;
}

TEST_F(hook, thread_may_suspend_itself)
{
	start_worker(suspend_itself);
	ASSERT_TRUE(EVENTUALLY(GC_is_thread_suspended(worker)));
	GC_gcollect();
	EXPECT_EQ(1, rounds);
	GC_resume_thread(worker);
	end_worker();
	EXPECT_EQ(2, rounds);
}

static sem_t released;

static void *await_release(void *unused)
{
	rounds = 1;
	while (sem_wait(&released))
		continue;
	rounds = 2;
	return unused;
}

static void *block(void *unused)
{
	GC_do_blocking(await_release, NULL);
	rounds = 3;
	return unused;
}

TEST_F(hook, blocked_thread_is_suspended_as_it_comes_back)
{
	sem_init(&released, 0, 0);
	start_worker(block);
	GC_suspend_thread(worker);
	sem_post(&released);
	ASSERT_TRUE(EVENTUALLY(rounds == 2));
	for (int i = 0; i < 20; i++)
		GC_gcollect();
	EXPECT_EQ(2, rounds);
	GC_resume_thread(worker);
	end_worker();
	EXPECT_EQ(3, rounds);
}

static _Alignas(64) char own_stack[MIB];
static char *fiber_stack;
static ucontext_t outside, fiber;

static void correct(void **top, void *thread)
{
	if (!pthread_equal((pthread_t)thread, worker))
		return;
	calls += (char *)*top >= fiber_stack && (char *)*top < fiber_stack + MIB;
	*top = own_stack;
}

static void collect_on_fiber(void)
{
	EXPECT_ALL_LIVE(CROWD);
}

static void *visit_fiber(void *unused)
{
	void *slots[CROWD];

	worker = pthread_self();
	GC_set_sp_corrector(correct);
	watch_fill(slots, CROWD);
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = fiber_stack, .ss_size = MIB };
	fiber.uc_link = &outside;
	makecontext(&fiber, collect_on_fiber, 0);
	swapcontext(&outside, &fiber);
	GC_reachable_here(slots);
	return unused;
}

TEST_F(hook, corrector_leads_back_from_a_fiber)
{
	pthread_attr_t attributes;
	pthread_t thread;

	if (variant->collector == COLLECTOR_SYSTEM && !GC_set_sp_corrector)
		SKIP("this libgc is older than 8.2.4");
	GC_INIT();
	GC_exclude_static_roots(own_stack, own_stack + sizeof(own_stack));
	fiber_stack = malloc(MIB);
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, own_stack, sizeof(own_stack));
	ASSERT_EQ(0, pthread_create(&thread, &attributes, visit_fiber, NULL));
	ASSERT_EQ(0, pthread_join(thread, NULL));
	EXPECT_TRUE(GC_get_sp_corrector() == correct && calls);
}

static char *named_stack;

static void lead_to_named_stack(void **top, void *thread)
{
	(void)thread;
	*top = named_stack;
}

static void *name_stack(void *stack)
{
	GC_set_stackbottom(NULL, &(struct GC_stack_base){ (char *)stack + MIB });
	return NULL;
}

TEST_F(hook, corrector_leads_to_the_stack_whose_bottom_was_given)
{
	if (variant->collector == COLLECTOR_SYSTEM && !GC_set_sp_corrector)
		SKIP("this libgc is older than 8.2.4");
	GC_INIT();
	GC_disable();
	named_stack = calloc(1, MIB);
	watch_fill((void **)named_stack, CROWD);
	GC_set_sp_corrector(lead_to_named_stack);
	GC_call_with_alloc_lock(name_stack, named_stack);
	GC_enable();
	EXPECT_ALL_LIVE(CROWD);
}

static size_t finalized;

static void count_due(void *object)
{
	calls += *(void **)object == &calls;
}

static void count_finalized(void *object, void *data)
{
	(void)object;
	(void)data;
	finalized++;
}

static NOINLINE void drop_finalizable(size_t count, size_t size)
{
	for (size_t i = 0; i < count; i++) {
		void **object = GC_malloc(size);

		ASSERT_NE(NULL, object);
		*object = &calls;
		GC_register_finalizer(object, count_finalized, NULL, NULL, NULL);
	}
}

TEST_F(hook, each_object_is_announced_as_its_finalizer_falls_due)
{
	GC_set_finalize_on_demand(1);
	GC_INIT();
	GC_set_await_finalize_proc(count_due);
	EXPECT_TRUE(GC_get_await_finalize_proc() == count_due);
	drop_finalizable(CROWD, 16);
	watch_wipe_stack();
	GC_gcollect();
	EXPECT_TRUE(calls >= CROWD - STRAYS && !finalized);
	EXPECT_EQ(calls, GC_invoke_finalizers());
}

static GC_word last_size;

static void hear_size(GC_word size)
{
	last_size = size;
}

TEST_F(hook, growth_is_announced_without_a_collection)
{
	GC_INIT();
	GC_set_on_heap_resize(hear_size);
	GC_disable();
	watch_churn(8 * MIB);
	EXPECT_EQ(GC_get_heap_size(), last_size);
	ASSERT_TRUE(GC_expand_hp(32 * MIB));
	EXPECT_TRUE(last_size == GC_get_heap_size() && last_size >= 40 * MIB);
}

static void note_exit(const char *message)
{
	_exit(message ? 8 : 7);
}

SUBPROGRAM(run_out)
{
	GC_INIT();
	GC_set_abort_func(note_exit);
	GC_abort_on_oom();
}

TEST_F(hook, abort_function_hears_of_an_exit)
{
	EXPECT_EQ(7, spawn_run(&(struct spawn){ .subprogram = "run_out" }));
}

TEST_F(hook, frees_and_uncollectable_objects_are_counted_at_once)
{
	/* libgc does not count an uncollectable object that is the first of its block. */
	void *plain = GC_malloc(24), *uncollectable = GC_malloc_uncollectable(100);
	const size_t freed = GC_get_expl_freed_bytes_since_gc(), size = GC_size(plain);
	const GC_word before = GC_get_non_gc_bytes();

	GC_free(plain);
	EXPECT_EQ(freed + size, GC_get_expl_freed_bytes_since_gc());
	GC_reachable_here(uncollectable);
	uncollectable = GC_malloc_uncollectable(100);
	EXPECT_EQ(before + GC_size(uncollectable), GC_get_non_gc_bytes());
	GC_free(uncollectable);
	EXPECT_EQ(before, GC_get_non_gc_bytes());
	GC_gcollect();
	EXPECT_EQ(0, GC_get_expl_freed_bytes_since_gc());
}

TEST_F(hook, total_counts_objects_that_are_freed_and_made_again)
{
	for (size_t i = 0; i < 100000; i++)
		GC_free(GC_malloc(1000));
	EXPECT_LE((size_t)100000 * 1000, GC_get_total_bytes());
}

TEST_F(hook, what_was_obtained_never_falls)
{
	void *object = GC_malloc_atomic(100 * MIB);
	const size_t obtained = GC_get_obtained_from_os_bytes();

	EXPECT_LE(100 * MIB, obtained);
	GC_free(object);
	GC_gcollect();
	EXPECT_LE(obtained, GC_get_obtained_from_os_bytes());
	EXPECT_LE(GC_get_heap_size(), GC_get_obtained_from_os_bytes());
}

TEST_F(hook, aligned_object_is_its_own_base)
{
	for (size_t size = 1; size < 100000; size += 1 + size / 3) {
		char *object = GC_memalign(4096, size);

		ASSERT_TRUE((uintptr_t)object % 4096 == 0 && GC_base(object) == object);
		ASSERT_TRUE(GC_size(object) >= size && pattern_is_zero(object, size));
		GC_free(object);
	}
}

TEST_F_WITH(hook, markers_are_counted_once_threads_are_expected, .env = { "GC_MARKERS=3" })
{
	GC_INIT();
	EXPECT_EQ(0, GC_get_parallel());
	GC_start_mark_threads();
	EXPECT_EQ(2, GC_get_parallel());
}

TEST_F(hook, heap_that_is_not_to_expand_collects_sooner)
{
	size_t size;

	GC_INIT();
	ASSERT_TRUE(GC_expand_hp(24 * MIB));
	for (size_t i = 0; i < CROWD; i++)
		kept[i] = GC_malloc(100 * KIB);
	size = GC_get_heap_size();
	GC_set_dont_expand(1);
	watch_churn(64 * MIB);
	EXPECT_GE(size + MIB, GC_get_heap_size());
}

TEST_F(hook, failed_allocation_collects_again_as_often_as_it_is_told)
{
	GC_word before;

	GC_INIT();
	GC_set_warn_proc(GC_ignore_warn_proc);
	GC_set_max_heap_size(8 * MIB);
	GC_set_max_retries(5);
	before = GC_get_gc_no();
	EXPECT_NULL(GC_malloc(16 * MIB));
	EXPECT_LE(before + 5, GC_get_gc_no());
}

SUBPROGRAM(collect)
{
	GC_INIT();
	GC_gcollect();
}

TEST_F(hook, log_goes_to_the_file_that_is_named)
{
	struct spawn logged = { .subprogram = "collect",
				.env = { "GC_PRINT_VERBOSE_STATS=1", "GC_LOG_FILE=log",
					 "GC_ONLY_LOG_TO_FILE=1", "GC_PRINT_ADDRESS_MAP=1",
					 "GC_DUMP_REGULARLY=1" } };
	char text[4 * KIB];

	EXPECT_EQ(0, spawn_run(&logged));
	process_read_file("log", text, sizeof(text));
	EXPECT_MATCH("*ollection*", text);
	EXPECT_MATCH("*r-xp*", logged.err);
	EXPECT_STRNE("", logged.out);
}

TEST_F_WITH(hook, variables_are_read_from_the_environment,
	    .env = { "GC_FORCE_UNMAP_ON_GCOLLECT=1", "GC_PAUSE_TIME_TARGET=40",
		     "GC_FULL_FREQUENCY=7", "GC_FREE_SPACE_DIVISOR=9" })
{
	GC_INIT();
	EXPECT_TRUE(GC_get_force_unmap_on_gcollect());
	EXPECT_EQ(40, GC_get_time_limit());
	EXPECT_EQ(7, GC_get_full_freq());
	EXPECT_EQ(9, GC_get_free_space_divisor());
}

TEST_F_WITH(hook, threshold_of_zero_keeps_the_heap,
	    .env = { "GC_UNMAP_THRESHOLD=0", "GC_FORCE_UNMAP_ON_GCOLLECT=1" })
{
	GC_disable();
	watch_churn(64 * MIB);
	GC_enable();
	for (int i = 0; i < 10; i++)
		GC_gcollect();
	EXPECT_LE(64 * MIB, process_resident());
}

TEST_HARNESS_MAIN
