/* SPDX-License-Identifier: MIT */
/* A cycle can be advanced in slices, by any thread, and marking leaves the record of allocation alone. */
#include <pthread.h>

#include "heap/collectors/collect.h"
#include "heap/mutators/stop.h"
#include "heap/spaces/block.h"
#include "heap/spaces/walk.h"
#include "heap/verify.h"
#include "selftests/harness/harness.h"

#define KEPT ((size_t)30000)
#define SLICE 100

struct pair {
	struct fallow_object object;
	fallow_value next;
};

FIXTURE(cycle)
{
	struct fallow_heap *heap;
	struct fallow_thread *thread;
	fallow_value list;
};

FIXTURE_VARIANT(cycle)
{
	enum fallow_space space;
	enum fallow_collection kind;
};

FIXTURE_VARIANT_ADD(cycle, young){ FALLOW_SPACE_YOUNG, FALLOW_COLLECT_YOUNG };
FIXTURE_VARIANT_ADD(cycle, old){ FALLOW_SPACE_OLD, FALLOW_COLLECT_OLD };
FIXTURE_VARIANT_ADD(cycle, full){ FALLOW_SPACE_OLD, FALLOW_COLLECT_FULL };

/* Keeps one pair in three, and begins a cycle. */
FIXTURE_SETUP(cycle)
{
	const struct fallow_class_options options = { .size = sizeof(options),
						      .fixed_size = sizeof(struct pair),
						      .fixed.strong = 1 << 1 };
	const struct fallow_class *type = fallow_class_create(&options, NULL);

	self->heap = fallow_heap_create(NULL, NULL);
	self->thread = fallow_attach(self->heap, NULL);
	ASSERT_EQ(0, fallow_add_roots(self->thread, &self->list, 1));
	for (size_t i = 0; i < 3 * KEPT; i++) {
		struct pair *pair = fallow_allocate_in(self->thread, type, 0, variant->space,
						       FALLOW_ALLOCATE_TRY);

		ASSERT_NE(NULL, pair);
		if (i % 3 == 0) {
			fallow_store(self->thread, pair, &pair->next, self->list);
			self->list = (fallow_value)pair;
		}
	}
	stop_begin(thread_of(self->thread));
	collect_begin_cycle(self->heap, variant->kind);
}

static bool count_one(void *object, void *count)
{
	(void)object;
	++*(size_t *)count;
	return true;
}

static size_t count_objects(const struct fallow_heap *heap)
{
	size_t count = 0;

	walk_heap(heap, count_one, &count);
	return count;
}

static void *advance(void *cycle)
{
	gc_cycle_advance(cycle, SLICE);
	return NULL;
}

static void expect_collected(struct fallow_heap *heap, fallow_value list)
{
	size_t length = 0;

	collect_end_cycle(heap);
	verify_heap(heap);
	for (const struct pair *pair = (void *)list; pair; pair = (void *)pair->next)
		length++;
	EXPECT_EQ(KEPT, length);
	EXPECT_EQ(KEPT, count_objects(heap));
}

TEST_F(cycle, each_slice_may_run_on_another_thread)
{
	struct gc_cycle *cycle = &self->heap->collectors.cycle;
	size_t slices[GC_PHASES] = { 0 };

	while (cycle->phase != GC_PHASE_IDLE) {
		pthread_t thread;

		slices[cycle->phase]++;
		ASSERT_EQ(0, pthread_create(&thread, NULL, advance, cycle));
		ASSERT_EQ(0, pthread_join(thread, NULL));
	}
	EXPECT_LE(KEPT / SLICE, slices[GC_PHASE_MARKING]);
	EXPECT_LE(2, slices[GC_PHASE_SWEEPING]);
	expect_collected(self->heap, self->list);
}

TEST_F(cycle, block_keeps_its_generation_and_old_objects_until_it_is_swept)
{
	struct gc_cycle *cycle = &self->heap->collectors.cycle;
	const void *first = (void *)self->list;
	const bool is_young = variant->space == FALLOW_SPACE_YOUNG;

	while (cycle->phase != GC_PHASE_SWEEPING) {
		advance(cycle);
		ASSERT_NE(GC_ROLE_NONE, *gc_role_of(first));
		ASSERT_EQ(is_young ? GC_YOUNG : GC_OLD, *gc_generation_of(first));
		ASSERT_EQ(is_young, block_holds_young(first));
		if (!is_young)
			ASSERT_EQ(3 * KEPT, count_objects(self->heap));
	}
	while (cycle->phase != GC_PHASE_IDLE)
		advance(cycle);
	expect_collected(self->heap, self->list);
}

TEST_HARNESS_MAIN
