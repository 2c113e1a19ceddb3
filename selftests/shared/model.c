/* SPDX-License-Identifier: MIT */
/*
 * Eight threads at a time change local and shared graphs, checked against shadows of them. They pin,
 * finalize and atomically exchange objects, some of which are restored or own code, and they fork. There
 * are more local heaps than threads, so some are always idle. SELFTEST_SEED and SELFTEST_STEPS
 * choose another run, or a longer one; how the threads interleave is up to the kernel.
 */
#include <stdlib.h>

#include "selftests/shared/support/seat.h"

#define ROUNDS_MAX 10
#define THREADS 8
#define SEATS 11
#define SHIFTS 6
#define STEPS (1600 / SCALE)

FIXTURE(graphs){};
FIXTURE_VARIANT(graphs)
{
	bool barrier_free;
	uint64_t seed;
};

FIXTURE_VARIANT_ADD(graphs, barriers){ false, 1 };
FIXTURE_VARIANT_ADD(graphs, barrier_free){ true, 2 };
FIXTURE_VARIANT_ADD_WITH(graphs, untracked, .env = { "FALLOW_TRACKING=off" }){ true, 3 };

static struct seat seats[SEATS];
static struct exchange exchange;
static size_t steps;

/* Takes the first seat that is free. It leaves in one of four ways. */
static void *shift(void *argument)
{
	const uintptr_t turn = (uintptr_t)argument;
	struct fallow_thread *local, *shared;
	struct fallow_error error;
	size_t index = turn;

	while (!(local = fallow_attach(seats[++index % SEATS].heap, &error)))
		ASSERT_EQ(EBUSY, error.code);
	seat_work(&seats[index % SEATS], local, steps);
	shared = seats[index % SEATS].shared;
	if (turn % 4 < 2)
		fallow_detach(local);
	if (turn % 4 == 0)
		fallow_detach(shared);
	if (turn % 4 == 3)
		fallow_blocking_begin(local);
	return NULL;
}

static void *start_shifts(void *first)
{
	for (uintptr_t i = 0; i < SHIFTS; i++)
		process_join_thread(process_start_thread(shift, (char *)first + 3 * i));
	return NULL;
}

static void open_seats(const FIXTURE_VARIANT(graphs) * variant)
{
	TEAM_OPEN(.mark_threads = 2);
	graph_open(variant->barrier_free);
	exchange.hubs[0] =
		world_keep(0, graph_new(world.thread, graph.strong, 16, FALLOW_SPACE_NON_MOVABLE));
	exchange.hubs[1] = graph_new_restored(world.thread, 16);
	exchange.hubs[2] = graph_new_restored(world.thread, 20000);
	for (size_t i = 0; i < SEAT_MAILBOXES; i++)
		exchange.mailboxes[i] = world_keep(
			1 + i, world_new(world.vector, i ? 1000 : 4, FALLOW_SPACE_NON_MOVABLE));
	for (size_t i = 0; i < SEATS; i++) {
		struct fallow_thread *local;

		seats[i] = (struct seat){
			.heap = TEAM_LOCAL_HEAP(.barrier_free = variant->barrier_free,
						.mark_threads = i % 3),
			.exchange = &exchange,
			.random =
				(harness_setting("SELFTEST_SEED", 0) * 4 + variant->seed) * SEATS +
				i,
			.census.walker = i,
		};
		local = team_attach(seats[i].heap);
		ASSERT_EQ(0, fallow_add_roots(local, seats[i].roots, SEAT_ROOTS));
		fallow_detach(local);
	}
}

/* What one finalizer has kept may have a finalizer too. */
static void finalize_all(void)
{
	for (size_t before = SIZE_MAX; before != atomic_load(&graph.finalized);) {
		before = atomic_load(&graph.finalized);
		world_collect(FALLOW_COLLECT_FULL);
		fallow_finalizers_run(world.thread);
		for (size_t i = 0; i < SEATS; i++) {
			struct fallow_thread *local = team_attach(seats[i].heap);

			fallow_finalizers_run(local);
			fallow_detach(local);
		}
	}
}

static void walk_exchange(struct graph_census *census)
{
	for (size_t i = 0; i < SEAT_HUBS; i++)
		graph_walk(world.thread, exchange.hubs[i], census);
	for (size_t i = 0; i < SEAT_MAILBOXES; i++) {
		for (size_t slot = 0; slot < exchange.mailboxes[i]->array.length; slot++)
			graph_walk(world.thread, (struct thing *)exchange.mailboxes[i]->slots[slot],
				   census);
	}
}

/* After a full collection, each heap holds exactly what the shadows say is reachable. */
static void expect_exact_heaps(unsigned int stamp)
{
	struct graph_census census = { .walker = SEATS, .stamp = stamp };
	struct fallow_thread *shared = world.thread;

	finalize_all();
	fallow_verify(shared);
	walk_exchange(&census);
	for (size_t i = 0; i < SEATS; i++) {
		world.thread = team_attach(seats[i].heap);
		census.local = 0;
		seat_walk_roots(&seats[i], world.thread, &census);
		EXPECT_EQ(census.local, world_count(graph.strong) + world_count(graph.mixed));
		fallow_detach(world.thread);
	}
	world.thread = shared;
	EXPECT_EQ(census.shared, world_count(graph.strong) + world_count(graph.mixed));
	EXPECT_LT(SEATS, census.shared);
}

static void work_shifts(void)
{
	pthread_t threads[THREADS];

	for (uintptr_t i = 0; i < THREADS; i++)
		threads[i] = process_start_thread(start_shifts, (void *)i);
	for (size_t i = 0; i < THREADS; i++)
		team_join(threads[i]);
}

static void run(const FIXTURE_VARIANT(graphs) * variant, size_t divisor)
{
	const bool has_cycles = getenv("FALLOW_PAUSE") && !variant->barrier_free;
	size_t rounds = 0;

	steps = harness_setting("SELFTEST_STEPS", STEPS) / divisor;
	open_seats(variant);
	/* The seats' own collections may cut every cycle of a round short. */
	do
		work_shifts();
	while (has_cycles && !world_stats().concurrent_collections && ++rounds < ROUNDS_MAX);

	/* The first walk learns which objects weak slots have lost, and the second meets none. */
	expect_exact_heaps(1);
	expect_exact_heaps(2);
	EXPECT_LT(0, atomic_load(&graph.cleared));
	EXPECT_LT(0, atomic_load(&graph.finalized));
	EXPECT_EQ(!variant->barrier_free, world_stats().young_collections > 0);
	if (getenv("FALLOW_PAUSE"))
		EXPECT_EQ(has_cycles, world_stats().concurrent_collections > 0);
	for (size_t i = 0; i < SEATS; i++)
		fallow_heap_destroy(seats[i].heap);
	world_close();
}

TEST_F(graphs, match_their_shadows)
{
	run(variant, 1);
}

TEST_F_WITH(graphs, pass_the_verifier, .env = { "FALLOW_VERIFY=on" })
{
	run(variant, 2);
}

TEST_F_WITH(graphs, survive_stress, .env = { "FALLOW_STRESS=23" })
{
	run(variant, 3);
}

TEST_F_WITH(graphs, survive_stress_under_the_verifier,
	    .env = { "FALLOW_STRESS=29", "FALLOW_VERIFY=on" })
{
	run(variant, 4);
}

TEST_F_WITH(graphs, survive_concurrent_cycles, .env = { "FALLOW_STRESS=19", "FALLOW_PAUSE=0.2ms" })
{
	run(variant, 2);
}

TEST_F_WITH(graphs, survive_concurrent_cycles_under_the_verifier,
	    .env = { "FALLOW_STRESS=31", "FALLOW_PAUSE=1ms", "FALLOW_VERIFY=on" })
{
	run(variant, 4);
}

TEST_HARNESS_MAIN
