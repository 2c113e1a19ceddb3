/* SPDX-License-Identifier: MIT */
/* Young collections of the shared heap, and how they find what its threads and local heaps hold. */
#include <unistd.h>

#include "selftests/shared/support/team.h"

#define LARGE 1000
#define NUMBER 77

FIXTURE(shared){};

FIXTURE_SETUP(shared)
{
	TEAM_OPEN(.mark_threads = 2);
}

static void litter(size_t index)
{
	ASSERT_EQ(LARGE, list_grow(0, LARGE, FALLOW_SPACE_YOUNG));
	world_litter((16 + index) * MIB / SCALE);
	EXPECT_EQ(LARGE, list_check(0, 1));
}

TEST_F(shared, garbage_of_many_threads_needs_no_old_collection)
{
	team_run(litter);
	EXPECT_LT(0, world_stats().young_collections);
	EXPECT_EQ(world_collections(), world_stats().young_collections);
}

TEST_F(shared, object_is_young_until_it_survives)
{
	world_keep(0, world_node(NUMBER, FALLOW_SPACE_YOUNG));
	world_node(0, FALLOW_SPACE_YOUNG);
	EXPECT_EQ(FALLOW_SPACE_YOUNG, fallow_space_of(world_root(0)));
	world_collect(FALLOW_COLLECT_YOUNG);
	EXPECT_EQ(FALLOW_SPACE_OLD, fallow_space_of(world_root(0)));
	EXPECT_EQ(1, world_count(world.node));
	EXPECT_EQ(1, world_stats().young_collections);
}

static struct vector *small, *large;

static void store_and_leave(size_t index)
{
	fallow_store(world.thread, small, &small->slots[index],
		     (fallow_value)team_node(world.thread, index));
	fallow_exchange(world.thread, large, &large->slots[100 * index],
			(fallow_value)team_node(world.thread, index));
}

TEST_F(shared, stores_outlast_the_threads_that_made_them)
{
	small = world_keep(0, world_new(world.vector, TEAM_SIZE, FALLOW_SPACE_NON_MOVABLE));
	large = world_keep(1, world_new(world.vector, LARGE, FALLOW_SPACE_NON_MOVABLE));
	world_collect(FALLOW_COLLECT_YOUNG);
	team_run(store_and_leave);
	fallow_verify(world.thread);
	world_collect(FALLOW_COLLECT_YOUNG);
	EXPECT_EQ(2, world_stats().young_collections);
	EXPECT_EQ(2 * TEAM_SIZE, world_count(world.node));
	for (size_t i = 0; i < TEAM_SIZE; i++) {
		EXPECT_EQ(i, ((struct node *)small->slots[i])->number);
		EXPECT_EQ(i, ((struct node *)large->slots[100 * i])->number);
	}
}

/* Two attachments take turns, so that each leaves the rest of a buffer between the other's. */
TEST_F(shared, nursery_can_be_walked_past_unused_buffers)
{
	struct fallow_thread *other = team_attach(team.heap);

	for (size_t i = 1; i <= 10; i++) {
		team_node(world.thread, i);
		team_node(other, i);
		ASSERT_EQ(2 * i, world_count(world.node));
	}
}

TEST_F(shared, barrier_free_local_heap_makes_every_collection_an_old_one)
{
	struct node *holder = world_keep(0, world_node(0, FALLOW_SPACE_NON_MOVABLE));

	world_collect(FALLOW_COLLECT_YOUNG);
	TEAM_LOCAL_HEAP(.barrier_free = true);
	holder->next = (fallow_value)team_node(world.thread, NUMBER);
	world_collect(FALLOW_COLLECT_YOUNG);
	EXPECT_EQ(1, world_stats().old_collections);
	EXPECT_EQ(2, world_count(world.node));
}

static _Atomic pid_t volunteer;
static atomic_bool is_ready, is_done, is_helped;

static void trace_noting_the_thread(void *object, struct fallow_visitor *visitor)
{
	(void)object;
	(void)visitor;
	if (gettid() == atomic_load(&volunteer))
		atomic_store(&is_helped, true);
	if (!atomic_load(&is_helped))
		world_give_way();
}

static void *poll_until_done(void *unused)
{
	team_enter(team.heap);
	atomic_store(&volunteer, gettid());
	atomic_store(&is_ready, true);
	while (!atomic_load(&is_done))
		fallow_safepoint(world.thread);
	team_leave();
	return unused;
}

static bool young_collection_is_helped(const struct fallow_class *witness)
{
	const size_t count = 30000;
	struct vector *vector =
		world_keep(0, world_new(world.vector, count, FALLOW_SPACE_NON_MOVABLE));

	for (size_t i = 0; i < count; i++)
		fallow_store(world.thread, vector, &vector->slots[i],
			     (fallow_value)fallow_allocate_in(world.thread, witness, 0,
							      FALLOW_SPACE_YOUNG,
							      FALLOW_ALLOCATE_TRY));
	atomic_store(&is_helped, false);
	world_collect(FALLOW_COLLECT_YOUNG);
	return atomic_load(&is_helped);
}

TEST_F(shared, stopped_thread_helps_with_a_young_collection)
{
	const struct fallow_class *witness =
		WORLD_CLASS(.fixed_size = 256, .trace = trace_noting_the_thread);
	const pthread_t thread = process_start_thread(poll_until_done, NULL);

	team_await(&is_ready);
	EXPECT_TRUE(EVENTUALLY(young_collection_is_helped(witness)));
	atomic_store(&is_done, true);
	team_join(thread);
	fallow_verify(world.thread);
}

/* A local heap with the only reference to a young shared node, in a holder of some sort. */
FIXTURE(holder)
{
	struct fallow_heap *heap;
	struct fallow_thread *thread;
	fallow_value root;
};

enum history {
	HISTORY_NONE,
	HISTORY_YOUNG, /* the local heap has had such a collection since the store */
	HISTORY_FULL,
};

FIXTURE_VARIANT(holder)
{
	enum history history;
};

FIXTURE_VARIANT_ADD(holder, untraced){ HISTORY_NONE };
FIXTURE_VARIANT_ADD(holder, after_a_local_young_collection){ HISTORY_YOUNG };
FIXTURE_VARIANT_ADD(holder, after_a_local_full_collection){ HISTORY_FULL };

FIXTURE_SETUP(holder)
{
	TEAM_OPEN(.limit = 0);
	self->heap = TEAM_LOCAL_HEAP(.limit = 0);
	self->thread = team_attach(self->heap);
	ASSERT_EQ(0, fallow_add_roots(self->thread, &self->root, 1));
}

static uint64_t local_collections(struct fallow_thread *thread)
{
	struct fallow_heap_stats stats = { .size = sizeof(stats) };

	ASSERT_EQ(0, fallow_heap_stats_read(thread, &stats));
	return stats.young_collections + stats.old_collections + stats.full_collections;
}

static void collect_shared_alone(struct fallow_thread *local, enum history history)
{
	uint64_t before;

	if (history != HISTORY_NONE)
		ASSERT_EQ(0, fallow_collect(local, history == HISTORY_YOUNG ? FALLOW_COLLECT_YOUNG :
									      FALLOW_COLLECT_FULL));
	before = local_collections(local);
	fallow_verify(world.thread);
	world_collect(FALLOW_COLLECT_YOUNG);
	fallow_verify(world.thread);
	EXPECT_EQ(before, local_collections(local));
	EXPECT_EQ(world_collections(), world_stats().young_collections);
}

static void expect_promoted(fallow_value value)
{
	ASSERT_NE(0, value);
	EXPECT_EQ(FALLOW_SPACE_OLD, fallow_space_of((void *)value));
	EXPECT_EQ(NUMBER, ((struct node *)value)->number);
}

/* Stores the node in the last slot of a new vector, which is first made old if @is_old. */
static fallow_value store_in_vector(FIXTURE_DATA(holder) * self, const struct fallow_class *type,
				    size_t length, bool is_old, enum history history)
{
	struct vector *vector;
	struct node *node;

	self->root = (fallow_value)fallow_allocate_array(self->thread, type, length);
	if (is_old)
		ASSERT_EQ(0, fallow_collect(self->thread, FALLOW_COLLECT_YOUNG));
	node = team_node(world.thread, NUMBER);
	vector = (struct vector *)self->root;
	fallow_store(self->thread, vector, &vector->slots[length - 1], (fallow_value)node);
	collect_shared_alone(self->thread, history);
	return ((struct vector *)self->root)->slots[length - 1];
}

TEST_F(holder, in_the_heap_keeps_it)
{
	static const size_t lengths[] = { 1, LARGE, REGION };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(lengths); i++)
		expect_promoted(store_in_vector(self, world.vector, lengths[i / 2], i % 2,
						variant->history));
}

TEST_F(holder, with_a_weak_slot_loses_it)
{
	const struct fallow_class *weak = WORLD_CLASS(.fixed_size = sizeof(struct vector),
						      .element_size = 8, .element.weak = 1);

	for (size_t i = 0; i < 4; i++)
		EXPECT_EQ(0,
			  store_in_vector(self, weak, i < 2 ? 1 : LARGE, i % 2, variant->history));
}

TEST_F(holder, among_the_references_keeps_it_unless_it_is_weak)
{
	struct fallow_context *context = fallow_context_create(self->thread, NULL, 0);
	struct fallow_ref handle, global, weak;

	global = fallow_ref_add(self->thread, FALLOW_REF_GLOBAL,
				(fallow_value)team_node(world.thread, NUMBER));
	weak = fallow_ref_add(self->thread, FALLOW_REF_WEAK,
			      (fallow_value)team_node(world.thread, NUMBER));
	fallow_context_switch(self->thread, context);
	handle = fallow_handle(self->thread, (fallow_value)team_node(world.thread, NUMBER));
	fallow_context_switch(self->thread, NULL);
	collect_shared_alone(self->thread, variant->history);
	expect_promoted(fallow_decode(self->thread, global));
	EXPECT_EQ(0, fallow_decode(self->thread, weak));
	fallow_context_switch(self->thread, context);
	expect_promoted(fallow_decode(self->thread, handle));
}

TEST_F(holder, leaves_the_local_heaps_own_young_references_to_that_heap)
{
	const struct fallow_ref global = fallow_ref_add(
		self->thread, FALLOW_REF_GLOBAL, (fallow_value)team_node(self->thread, NUMBER));

	collect_shared_alone(self->thread, variant->history);
	ASSERT_EQ(0, fallow_collect(self->thread, FALLOW_COLLECT_YOUNG));
	fallow_verify(self->thread);
	expect_promoted(fallow_decode(self->thread, global));
}

TEST_F(holder, in_a_heap_that_has_been_idle_keeps_it)
{
	struct node *holder;

	self->root = (fallow_value)(holder = team_node(self->thread, 0));
	for (size_t turn = 0; turn < 2; turn++) {
		fallow_detach(self->thread);
		world_collect(FALLOW_COLLECT_YOUNG);
		self->thread = team_attach(self->heap);
		fallow_store(self->thread, holder, &holder->next,
			     (fallow_value)team_node(world.thread, NUMBER));
		collect_shared_alone(self->thread, variant->history);
		holder = (struct node *)self->root;
		expect_promoted(holder->next);
	}
}

TEST_HARNESS_MAIN
