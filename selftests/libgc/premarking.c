/* SPDX-License-Identifier: MIT */
/* A collection that marks beside the program keeps all that is reachable, whatever the program does meanwhile. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/kernel/inject.h"
#include "selftests/libgc/support/watch.h"

#include <gc/gc_mark.h>
#include <gc/gc_typed.h>

#define LINKS ((size_t)20000)
#define STEPS_MOST 10000000
#define THREADS 3

struct link {
	struct link *next;
	void **crowd;
};

/* Marking takes long to get from the first to the end of the chain. */
static struct link *chain;
static void **near[CROWD];

static _Atomic bool is_premarking, is_stopped;
static _Atomic size_t tries;
static GC_word far_link; /* inverted; or 0 */

static void note_event(GC_EventType event)
{
	if (event == GC_EVENT_POST_STOP_WORLD || event == GC_EVENT_PRE_START_WORLD)
		is_stopped = event == GC_EVENT_POST_STOP_WORLD;
	if (event == GC_EVENT_START || event == GC_EVENT_END)
		is_premarking = event == GC_EVENT_START;
	tries += event == GC_EVENT_START;
	if (event == GC_EVENT_POST_START_WORLD && far_link)
		ASSERT_TRUE(GC_is_marked((void *)~far_link));
}

static void step_until(bool should_premark)
{
	for (size_t steps = 0; is_premarking != should_premark; steps++) {
		ASSERT_GT(STEPS_MOST, steps);
		ASSERT_NE(NULL, GC_malloc(200));
	}
}

/* After a full collection the next begins afresh, and here that is a full one too. */
static void begin_cycle(void)
{
	watch_wipe_stack();
	GC_gcollect();
	step_until(true);
}

static struct link *last_link(void)
{
	struct link *link = chain;

	while (link->next)
		link = link->next;
	return link;
}

static void build_chain(size_t links)
{
	GC_init();
	GC_set_full_freq(0);
	GC_set_on_collection_event(note_event);
	GC_disable();
	for (size_t i = 0; i < links; i++) {
		struct link *link = GC_malloc(sizeof(*link));

		link->next = chain;
		chain = link;
	}
	last_link()->crowd = GC_malloc(CROWD * sizeof(void *));
	watch_fill(last_link()->crowd, CROWD);
	GC_enable();
}

FIXTURE(cycle){};
FIXTURE_VARIANT(cycle){};
FIXTURE_VARIANT_ADD_WITH(cycle, assisted, .user = USER_ORDINARY,
			 .env = { "FALLOW_STRESS=500", "FALLOW_PAUSE=0.1ms", "GC_MARKERS=1" }){};
FIXTURE_VARIANT_ADD_WITH(cycle, background,
			 .env = { "FALLOW_STRESS=500", "FALLOW_PAUSE=0.1ms", "GC_MARKERS=3",
				  "FALLOW_VERIFY=1" }){};

static void need_tracking(void)
{
	struct utsname kernel;

	ASSERT_EQ(0, uname(&kernel));
	if (strverscmp(kernel.release, "6.7") < 0)
		SKIP("the kernel does not track writes");
}

FIXTURE_SETUP(cycle)
{
	need_tracking();
	build_chain(LINKS);
}

static struct GC_ms_entry *mark_inverted(GC_word *object, struct GC_ms_entry *top,
					 struct GC_ms_entry *limit, GC_word word)
{
	ASSERT_TRUE(is_stopped);
	return GC_MARK_AND_PUSH((void *)~object[word], top, limit, (void **)object);
}

static void **new_place(size_t sort)
{
	const GC_word first = 1;

	switch (sort % 5) {
	case 0:
		return GC_malloc(24);
	case 1:
		return (void **)GC_malloc(30000) + 3000;
	case 2:
		return sort < 20 ? (void **)GC_malloc(300 * KIB) + 35000 : GC_malloc(1000);
	case 3:
		return GC_malloc_uncollectable(24);
	default:
		return GC_malloc_explicitly_typed(24, GC_make_descriptor(&first, 1));
	}
}

/* Takes the crowd from the far end of the chain, a few at a time, to places that are marked early. */
static void move_crowd(GC_word mask)
{
	void **crowd = last_link()->crowd;

	for (size_t i = 0; i < CROWD; i++) {
		if (!near[i])
			near[i] = new_place(i);
		ASSERT_NE(NULL, GC_malloc_atomic(3 * KIB));
		*near[i] = (void *)((GC_word)crowd[i] ^ mask);
		crowd[i] = NULL;
	}
}

static void expect_crowd_to_outlive_the_cycle(void)
{
	watch_wipe_stack();
	step_until(false);
	EXPECT_EQ(CROWD, watch_count());
	watch_churn(MIB);
	EXPECT_EQ(CROWD, watch_count());
}

TEST_F(cycle, objects_that_move_behind_the_marker_survive)
{
	for (size_t i = 0; i < CROWD; i += 2)
		near[i] = new_place(i);
	begin_cycle();
	move_crowd(0);
	expect_crowd_to_outlive_the_cycle();
}

TEST_F(cycle, mark_procedure_runs_only_in_stops_and_sees_every_change)
{
	const int kind = (int)GC_new_kind(GC_new_free_list(),
					  GC_MAKE_PROC(GC_new_proc(mark_inverted), 1), 0, 1);

	for (size_t i = 0; i < CROWD; i++)
		near[i] = (void **)GC_generic_malloc(2 * sizeof(void *), kind) + 1;
	begin_cycle();
	move_crowd(~(GC_word)0);
	expect_crowd_to_outlive_the_cycle();
}

TEST_F(cycle, garbage_dies_and_its_links_are_cleared)
{
	last_link()->crowd = NULL;
	watch_wipe_stack();
	for (size_t i = 0; i < 2; i++) {
		step_until(true);
		step_until(false);
	}
	EXPECT_LE(watch_count(), STRAYS);
}

TEST_F(cycle, object_that_is_taken_from_a_link_survives)
{
	void **links = calloc(CROWD, sizeof(*links));

	for (size_t i = 0; i < CROWD; i++) {
		near[i] = new_place(i);
		links[i] = last_link()->crowd[i];
		ASSERT_EQ(GC_SUCCESS, GC_general_register_disappearing_link(&links[i], links[i]));
	}
	begin_cycle();
	last_link()->crowd = NULL;
	for (size_t i = 0; i < CROWD; i++)
		*near[i] = links[i];
	expect_crowd_to_outlive_the_cycle();
	for (size_t i = 0; i < CROWD; i++)
		EXPECT_EQ(*near[i], links[i]);
}

TEST_F(cycle, freeing_what_a_marker_may_be_reading_is_safe_and_takes_bounded_room)
{
	for (size_t i = 0; i < 8; i++)
		near[i] = GC_malloc(MIB);
	begin_cycle();
	for (size_t i = 0; i < 3000; i++) {
		const size_t words = (size_t)1 << i % 17;
		void **old = near[i % 8];

		near[i % 8] = GC_malloc(words * sizeof(void *));
		near[i % 8][words - 1] = chain;
		GC_free(old);
	}
	EXPECT_GT(64 * MIB, GC_get_heap_size());
	EXPECT_ALL_LIVE(CROWD);
}

TEST_F(cycle, collection_that_is_asked_for_frees_what_has_died_since_it_was_marked)
{
	chain->crowd = last_link()->crowd;
	begin_cycle();
	ASSERT_NE(NULL, GC_malloc(20 * KIB));
	chain->crowd = last_link()->crowd = NULL;
	EXPECT_NEARLY_ALL_DIE();
}

static void count_object(void *object HARNESS_UNUSED, size_t size HARNESS_UNUSED, void *count)
{
	++*(size_t *)count;
}

TEST_F(cycle, program_sees_no_half_made_marks)
{
	size_t count = 0;

	far_link = ~(GC_word)last_link();
	begin_cycle();
	GC_alloc_lock();
	EXPECT_TRUE(GC_is_marked(last_link()));
	GC_enumerate_reachable_objects_inner(count_object, &count);
	GC_set_mark_bit(last_link());
	GC_alloc_unlock();
	EXPECT_LE(LINKS, count);
	expect_crowd_to_outlive_the_cycle();
}

TEST_F(cycle, large_objects_are_reused_while_collections_are_disabled)
{
	begin_cycle();
	GC_disable();
	for (size_t i = 0; i < 200; i++)
		GC_free(GC_malloc_atomic(MIB));
	EXPECT_GT(64 * MIB, GC_get_heap_size());
	GC_enable();
	EXPECT_ALL_LIVE(CROWD);
}

TEST_F(cycle, idle_program_can_finish_it)
{
	begin_cycle();
	while (GC_collect_a_little())
		;
	EXPECT_FALSE(is_premarking);
}

static int stop_at_once(void)
{
	return 1;
}

TEST_F(cycle, stop_function_that_comes_meanwhile_is_obeyed)
{
	GC_word before;

	begin_cycle();
	before = GC_get_gc_no();
	GC_set_stop_func(stop_at_once);
	watch_churn(20 * MIB);
	EXPECT_EQ(before, GC_get_gc_no());
}

static void push_by_marking(void)
{
	if (!GC_is_marked(near[0]))
		GC_set_mark_bit(near[0]);
}

/* It may take a mark to mean that it has been there. */
TEST_F(cycle, callback_that_tests_and_sets_marks_gets_collections_of_one_pause)
{
	size_t tries_before;

	near[0] = GC_malloc_atomic(16);
	GC_set_push_other_roots(push_by_marking);
	GC_gcollect();
	tries_before = tries;
	for (const GC_word end = GC_get_gc_no() + 3; GC_get_gc_no() < end;)
		ASSERT_NE(NULL, GC_malloc(200));
	EXPECT_EQ(tries_before + 3, tries);
}

TEST_F(cycle, both_sides_of_a_fork_finish_it)
{
	int status;
	pid_t child;

	begin_cycle();
	child = fork();
	move_crowd(0);
	expect_crowd_to_outlive_the_cycle();
	if (!child)
		_exit(watch_count() != CROWD);
	ASSERT_EQ(child, waitpid(child, &status, 0));
	EXPECT_EQ(0, status);
}

TEST_F(cycle, host_may_close_every_descriptor)
{
	begin_cycle();
	closefrom(STDERR_FILENO + 1);
	move_crowd(0);
	expect_crowd_to_outlive_the_cycle();
}

TEST_F(cycle, failed_calls_lose_nothing)
{
	begin_cycle();
	fallow_inject(INJECT_PAGEMAP_SCAN, 1, ENOMEM);
	fallow_inject(INJECT_UFFD_REGISTER, 2, ENOMEM);
	fallow_inject(INJECT_THREAD, 1, EAGAIN);
	move_crowd(0);
	expect_crowd_to_outlive_the_cycle();
	EXPECT_LT(0, fallow_injected(INJECT_PAGEMAP_SCAN));
}

TEST_F(cycle, blocks_that_cannot_be_tracked_are_scanned_again)
{
	fallow_inject(INJECT_UFFD_REGISTER, 1, ENOMEM);
	begin_cycle();
	move_crowd(0);
	expect_crowd_to_outlive_the_cycle();
	EXPECT_LT(0, fallow_injected(INJECT_UFFD_REGISTER));
}

/* Each thread passes its share of the crowd to and fro, through new objects. */
static void *shuttle(void *first)
{
	void **crowd = last_link()->crowd;

	for (const GC_word end = GC_get_gc_no() + 6; GC_get_gc_no() < end;) {
		for (size_t i = (uintptr_t)first; i < CROWD; i += THREADS) {
			void **box = GC_malloc(16 + i);

			*box = near[i] ? *near[i] : crowd[i];
			crowd[i] = near[i] ? *box : NULL;
			near[i] = near[i] ? NULL : box;
		}
	}
	return NULL;
}

TEST_F(cycle, threads_move_objects_throughout)
{
	pthread_t threads[THREADS];

	for (uintptr_t i = 0; i < THREADS; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, shuttle, (void *)i));
	for (size_t i = 0; i < THREADS; i++)
		ASSERT_EQ(0, pthread_join(threads[i], NULL));
	EXPECT_EQ(CROWD, watch_count());
	EXPECT_LT(GC_get_gc_no(), tries);
}

/* Returns how many tries gave up. */
static size_t run_collections(void)
{
	GC_word before;

	build_chain(20 * LINKS);
	for (before = GC_get_gc_no(); GC_get_gc_no() < before + 6;)
		watch_churn(16 * KIB);
	step_until(false);
	EXPECT_EQ(CROWD, watch_count());
	return tries - (GC_get_gc_no() - before);
}

TEST_WITH(heap_that_cannot_be_marked_within_the_goal_is_premarked, .env = { "FALLOW_PAUSE=0.1ms" })
{
	need_tracking();
	EXPECT_LT(0, run_collections());
}

FIXTURE(without){};
FIXTURE_VARIANT(without){};
FIXTURE_VARIANT_ADD_WITH(without, goal, .env = { "FALLOW_PAUSE=off" }){};
FIXTURE_VARIANT_ADD_WITH(without, tracking,
			 .env = { "FALLOW_PAUSE=0.1ms", "FALLOW_TRACKING=off" }){};
FIXTURE_VARIANT_ADD_WITH(without, increments,
			 .env = { "FALLOW_PAUSE=0.1ms", "GC_DISABLE_INCREMENTAL=1" }){};

TEST_F(without, every_collection_is_one_pause)
{
	EXPECT_EQ(0, run_collections());
}

TEST_HARNESS_MAIN
