/* SPDX-License-Identifier: MIT */
/*
 * Random changes to a graph of objects, checked against a shadow of it. SELFTEST_SEED and
 * SELFTEST_STEPS choose another run, or a longer one.
 */
#include <stdlib.h>

#include "selftests/heap/support/kinds.h"

#define STEPS (16000 / SCALE)
#define NAN_BOX(top) ((fallow_value)(top) << 48)

FIXTURE(graph){};
FIXTURE_MODES(graph);

/* Each variant has a seed of its own, and the seed chooses the tagging. */
static void begin(const FIXTURE_VARIANT(graph) * variant, uint64_t seed, size_t limit,
		  size_t mark_threads)
{
	static const struct fallow_heap_options taggings[] = {
		{ .tag_mask = 0 },
		{ .tag_mask = 1, .tag = 1, .cleared = 2 },
		{ .tag_mask = NAN_BOX(0xffff), .tag = NAN_BOX(0xfffc), .cleared = NAN_BOX(0xfffa) },
	};
	struct fallow_heap_options options;

	seed = harness_setting("SELFTEST_SEED", 0) * 1000 + seed * 30 +
	       (uint64_t)variant->user * 9 + variant->asked;
	options = taggings[seed % ARRAY_SIZE(taggings)];
	options.refers_outside = (seed / 30 + variant->asked) % 2;
	options.limit = limit;
	options.mark_threads = mark_threads;
	mutate_open(options, seed);
}

static void run(size_t divisor)
{
	for (size_t steps = harness_setting("SELFTEST_STEPS", STEPS) / divisor; steps; steps--)
		mutate_step();
	shadow_check(false);
	fallow_inject(INJECT_MALLOC, 0, 0);
	world_collect(FALLOW_COLLECT_FULL);
	shadow_check(true);
	fallow_verify(world.thread);
	EXPECT_LT(0, model.cleared);
	EXPECT_LT(MODEL_ROOTS, model.most_reached);
}

TEST_F(graph, matches_its_shadow)
{
	begin(variant, 1, 0, 1);
	heap_start_pager();
	run(1);
}

TEST_F_WITH(graph, passes_the_verifier, .env = { "FALLOW_VERIFY=on" })
{
	begin(variant, 2, 0, 0);
	run(2);
}

TEST_F_WITH(graph, survives_stress, .env = { "FALLOW_STRESS=53" })
{
	begin(variant, 3, 0, 0);
	run(4);
}

TEST_F_WITH(graph, survives_stress_under_the_verifier,
	    .env = { "FALLOW_STRESS=211", "FALLOW_VERIFY=on" })
{
	begin(variant, 4, 0, 0);
	run(4);
}

TEST_F(graph, survives_a_tight_limit)
{
	begin(variant, 5, 2 * MIB, 0);
	run(1);
	EXPECT_LE(world_stats().peak_committed_bytes, 2 * MIB + OVERSHOOT + 2 * REGION);
}

TEST_F(graph, survives_marking_by_several_threads)
{
	begin(variant, 6, 0, 4);
	run(1);
}

TEST_F_WITH(graph, survives_young_collections_by_several_threads, .env = { "FALLOW_STRESS=307" })
{
	begin(variant, 8, 0, 4);
	run(4);
}

TEST_F(graph, survives_tables_that_cannot_grow)
{
	begin(variant, 7, 0, 2);
	fallow_inject(INJECT_MALLOC, 1 + variant->asked % 3, ENOMEM);
	run(1);
	EXPECT_LT(0, fallow_injected(INJECT_MALLOC));
}

/* The marker's slices are short, and it sleeps in some of them. */
static void run_concurrently(size_t divisor)
{
	model.collects_seldom = true;
	run(divisor);
	EXPECT_LT(0, world_stats().concurrent_collections);
}

TEST_F_WITH(graph, survives_concurrent_cycles, .env = { "FALLOW_STRESS=59", "FALLOW_PAUSE=0.1ms" })
{
	begin(variant, 9, 0, 3);
	run_concurrently(2);
}

TEST_F_WITH(graph, survives_concurrent_cycles_under_the_verifier,
	    .env = { "FALLOW_STRESS=151", "FALLOW_PAUSE=0.3ms", "FALLOW_VERIFY=on" })
{
	begin(variant, 10, 0, 2);
	run_concurrently(4);
}

/* Callbacks would keep nearly every block of so small a heap in place. */
TEST_F_WITH(graph, survives_evacuation_in_slices, .env = { "FALLOW_STRESS=41", "FALLOW_PAUSE=2ms" })
{
	kinds[KIND_TRACED].is_traced = false;
	begin(variant, 11, 0, 2);
	run_concurrently(2);
}

TEST_F_WITH(graph, survives_concurrent_cycles_whose_tables_cannot_grow,
	    .env = { "FALLOW_STRESS=67", "FALLOW_PAUSE=1ms" })
{
	begin(variant, 12, 0, 2);
	fallow_inject(INJECT_MALLOC, 7 + variant->asked, ENOMEM);
	run_concurrently(2);
}

TEST_HARNESS_MAIN
