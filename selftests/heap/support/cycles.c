/* SPDX-License-Identifier: MIT */
/* The listener also checks the order of the events. */
#include "selftests/heap/support/cycles.h"

#include "selftests/heap/support/holders.h"

#define STEP_NODES 1024
#define BALLAST_NODES (64 * STEP_NODES)
#define STEPS_MOST 100000

struct cycles cycles;

static void cycles_note_phase(enum fallow_phase phase, void *data HARNESS_UNUSED)
{
	ASSERT_TRUE(cycles.is_collecting);
	ASSERT_TRUE(phase > cycles.phase || phase == FALLOW_PHASE_IDLE);
	ASSERT_EQ(phase == FALLOW_PHASE_MARKING, cycles.phase == FALLOW_PHASE_IDLE);
	cycles.phase = phase;
	cycles.entered[phase]++;
}

static void cycles_note_begin(enum fallow_collection kind, void *data HARNESS_UNUSED)
{
	ASSERT_FALSE(cycles.is_collecting);
	cycles.is_collecting = true;
	cycles.stops += kind != FALLOW_COLLECT_YOUNG && cycles.phase == FALLOW_PHASE_IDLE;
}

static void cycles_note_end(enum fallow_collection kind HARNESS_UNUSED, void *data HARNESS_UNUSED)
{
	ASSERT_TRUE(cycles.is_collecting);
	cycles.is_collecting = false;
}

void cycles_open(struct fallow_heap_options options)
{
	static const struct fallow_listener listener = { .size = sizeof(listener),
							 .phase_began = cycles_note_phase,
							 .collection_began = cycles_note_begin,
							 .collection_ended = cycles_note_end };

	if (options.barrier_free && !holders_should_be_tracked())
		SKIP("the kernel does not track writes");
	options.pause_goal_ns = CYCLES_GOAL;
	world_open(options);
	ASSERT_EQ(0, fallow_listener_add(world.thread, &listener, NULL));
	ASSERT_EQ(CYCLES_NODES, list_grow(0, CYCLES_NODES, FALLOW_SPACE_YOUNG));
	world_collect(FALLOW_COLLECT_OLD);
	cycles.stops = 0;
}

void cycles_step(void)
{
	const struct node *ballast = world_root(1);

	if (ballast && ballast->number >= BALLAST_NODES)
		world_keep(1, NULL);
	ASSERT_EQ(STEP_NODES, list_grow(1, STEP_NODES, FALLOW_SPACE_YOUNG));
}

void cycles_enter(enum fallow_phase phase)
{
	const size_t before = cycles.entered[phase];

	for (size_t steps = 0; cycles.entered[phase] == before; steps++) {
		ASSERT_GT(STEPS_MOST, steps);
		cycles_step();
	}
}

void cycles_run(void)
{
	cycles_enter(FALLOW_PHASE_MARKING);
	cycles_enter(FALLOW_PHASE_SWEEPING);
	cycles_enter(FALLOW_PHASE_IDLE);
}
