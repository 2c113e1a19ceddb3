/* SPDX-License-Identifier: MIT */
/* A signal's handler forks, as a crash reporter's does, while its thread has a part in a shared collection. */
#include <signal.h>
#include <unistd.h>

#include "selftests/harness/spawn.h"
#include "selftests/shared/support/team.h"

#define NODES 1000

static atomic_bool is_ready, is_done, has_forked;
static volatile sig_atomic_t is_child;
static void (*in_child)(void);
static int expected_status;
static pthread_t poller, victim;

static void fork_and_wait(int number HARNESS_UNUSED)
{
	const pid_t child = fork();

	is_child = !child;
	if (is_child) {
		in_child();
		return;
	}
	EXPECT_EQ(expected_status, spawn_wait(child));
	atomic_store(&has_forked, true);
}

static void leave(void)
{
	_exit(0);
}

static void go_on(void)
{
}

FIXTURE(handler){};

FIXTURE_SETUP(handler)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = fork_and_wait }, NULL);
	in_child = leave;
	TEAM_OPEN(.mark_threads = 2);
	list_grow(0, NODES, FALLOW_SPACE_YOUNG);
}

static void *poll_until_done(void *unused)
{
	team_enter(team.heap);
	list_grow(0, NODES, FALLOW_SPACE_YOUNG);
	atomic_store(&is_ready, true);
	while (!atomic_load(&is_done))
		fallow_safepoint(world.thread);
	EXPECT_EQ(NODES, list_check(0, 1));
	team_leave();
	return unused;
}

static void start_poller(void)
{
	poller = process_start_thread(poll_until_done, NULL);
	team_await(&is_ready);
}

static void expect_heap_to_go_on(void)
{
	EXPECT_TRUE(atomic_load(&has_forked) || is_child);
	world_collect_each();
	EXPECT_EQ(NODES, list_check(0, 1));
	atomic_store(&is_done, true);
	if (atomic_load(&is_ready))
		team_join(poller);
}

static void interrupt_once(enum fallow_collection kind HARNESS_UNUSED, void *data HARNESS_UNUSED)
{
	if (atomic_load(&has_forked) || is_child)
		return;
	pthread_kill(victim, SIGUSR1);
	ASSERT_TRUE(EVENTUALLY(atomic_load(&has_forked) || is_child));
}

static void collect_and_interrupt(pthread_t thread)
{
	static const struct fallow_listener listener = { .size = sizeof(listener),
							 .collection_began = interrupt_once };

	victim = thread;
	ASSERT_EQ(0, fallow_listener_add(world.thread, &listener, NULL));
	world_collect(FALLOW_COLLECT_OLD);
	expect_heap_to_go_on();
}

TEST_F(handler, of_the_thread_that_collects)
{
	start_poller();
	collect_and_interrupt(pthread_self());
}

TEST_F(handler, of_a_thread_that_waits)
{
	start_poller();
	collect_and_interrupt(poller);
}

TEST_F(handler, of_a_lone_thread_has_a_child_that_finishes_the_collection)
{
	in_child = go_on;
	collect_and_interrupt(pthread_self());
	if (is_child)
		_exit(0);
}

static void go_on_unheard(void)
{
	close(STDERR_FILENO);
}

TEST_F(handler, of_a_thread_that_waits_has_a_child_that_aborts_rather_than_hangs)
{
	in_child = go_on_unheard;
	expected_status = -SIGABRT;
	start_poller();
	collect_and_interrupt(poller);
}

static void trace_and_interrupt_poller(void *object HARNESS_UNUSED,
				       struct fallow_visitor *visitor HARNESS_UNUSED)
{
	if (atomic_load(&has_forked))
		return;
	if (pthread_equal(pthread_self(), poller))
		raise(SIGUSR1);
	else
		world_give_way();
}

TEST_F(handler, of_a_thread_that_helps)
{
	const size_t count = 30000;
	const struct fallow_class *witness =
		WORLD_CLASS(.fixed_size = 256, .trace = trace_and_interrupt_poller);
	struct vector *vector =
		world_keep(1, world_new(world.vector, count, FALLOW_SPACE_NON_MOVABLE));

	for (size_t i = 0; i < count; i++)
		fallow_store(world.thread, vector, &vector->slots[i],
			     (fallow_value)world_new(witness, 0, FALLOW_SPACE_OLD));
	start_poller();
	ASSERT_TRUE(EVENTUALLY((world_collect(FALLOW_COLLECT_OLD), atomic_load(&has_forked))));
	expect_heap_to_go_on();
}

TEST_HARNESS_MAIN
