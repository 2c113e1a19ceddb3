/* SPDX-License-Identifier: MIT */
/* What keeps shared objects alive, and what happens when they die, from several threads at once. */
#include "selftests/shared/support/team.h"

#define EACH (2000 / SCALE)

static atomic_uint ends[TEAM_SIZE * EACH];
static struct fallow_ref strong[TEAM_SIZE][EACH], weak[TEAM_SIZE][EACH];

FIXTURE(shared){};

FIXTURE_SETUP(shared)
{
	TEAM_OPEN(.limit = 0);
}

static void count_end(void *counter)
{
	atomic_fetch_add((atomic_uint *)counter, 1);
}

static void expect_each_ended_once(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		ASSERT_EQ(1, atomic_load(&ends[i]));
}

static void own_natives(size_t index)
{
	for (size_t i = index * EACH; i < (index + 1) * EACH; i++) {
		ASSERT_EQ(1, list_grow(i % 2, 1, FALLOW_SPACE_YOUNG));
		ASSERT_NE(NULL, fallow_native_add(world.thread, world_root(i % 2), &ends[i],
						  count_end, 32 * KIB * SCALE));
		world_keep(0, NULL);
	}
	for (size_t i = index * EACH + 1; i < (index + 1) * EACH; i += 2)
		ASSERT_EQ(0, atomic_load(&ends[i]));
}

TEST_F(shared, natives_bring_collections_forward_and_are_deleted_once)
{
	team_run(own_natives);
	EXPECT_LT(0, world_collections());
	world_collect(FALLOW_COLLECT_OLD);
	expect_each_ended_once();
	EXPECT_EQ(0, world_stats().native_bytes);
}

TEST_F(shared, local_native_that_a_shared_collection_finds_dead_goes_at_the_next_safepoint)
{
	struct fallow_thread *local = team_attach(TEAM_LOCAL_HEAP(.limit = 0));

	ASSERT_NE(NULL, fallow_native_add(local, team_node(local, 0), &ends[0], count_end, 0));
	world_collect(FALLOW_COLLECT_FULL);
	fallow_safepoint(local);
	EXPECT_EQ(1, atomic_load(&ends[0]));
	EXPECT_EQ(0, *local->poll);
}

static void finalize(struct fallow_thread *thread, void *object, void *counter)
{
	ASSERT_EQ(counter, &ends[((const struct node *)object)->number]);
	count_end(counter);
	team_node(thread, 0);
}

static void add_and_run_finalizers(size_t index)
{
	for (size_t i = index * EACH; i < (index + 1) * EACH; i++) {
		ASSERT_EQ(0, fallow_finalizer_add(world.thread, team_node(world.thread, i),
						  finalize, &ends[i]));
		if (i % (EACH / 10) == 0)
			world_collect(FALLOW_COLLECT_FULL);
		if (i % (EACH / 4) == 0)
			fallow_finalizers_run(world.thread);
	}
	world_collect(FALLOW_COLLECT_OLD);
	fallow_finalizers_run(world.thread);
}

TEST_F(shared, finalizers_run_once_on_whichever_thread_asks)
{
	team_run(add_and_run_finalizers);
	expect_each_ended_once();
}

/* Each thread makes references, and its neighbour uses them through a local heap. */
static void pass_references(size_t index)
{
	struct fallow_thread *local = team_attach(TEAM_LOCAL_HEAP(.limit = 0));
	const size_t other = (index + 1) % TEAM_SIZE;

	for (size_t i = 0; i < EACH; i++) {
		const fallow_value node = (fallow_value)team_node(world.thread, index * EACH + i);

		weak[index][i] = fallow_ref_add(world.thread, FALLOW_REF_WEAK, node);
		strong[index][i] = fallow_ref_add(world.thread, FALLOW_REF_GLOBAL, 0);
		fallow_ref_set(world.thread, strong[index][i], node);
		world_litter(KIB);
	}
	team_meet();
	for (size_t i = 0; i < EACH; i += 2) {
		if (i % 4)
			fallow_ref_delete(local, strong[other][i]);
		else
			fallow_ref_release(team.heap, strong[other][i]);
	}
	world_collect(FALLOW_COLLECT_FULL);
	for (size_t i = 0; i < EACH; i++) {
		const fallow_value node = fallow_decode(local, weak[other][i]);

		ASSERT_EQ(i % 2 ? fallow_decode(local, strong[other][i]) : 0, node);
		if (i % 2)
			ASSERT_EQ(other * EACH + i, ((const struct node *)node)->number);
		fallow_ref_delete(world.thread, weak[other][i]);
	}
}

TEST_F(shared, global_and_weak_references_pass_between_threads)
{
	team_run(pass_references);
	world_collect(FALLOW_COLLECT_OLD);
	EXPECT_EQ(TEAM_SIZE * EACH / 2, world_count(world.node));
}

static atomic_bool is_ready, is_done;

static void announce_and_wait(void *unused)
{
	(void)unused;
	atomic_store(&is_ready, true);
	ASSERT_TRUE(EVENTUALLY(atomic_load(&is_done)));
}

/* Only its stack holds the node. It exits without detaching. */
static void *hold_on_the_stack(void *heap)
{
	struct fallow_thread *shared = team_attach(team.heap);
	struct fallow_thread *thread = heap == team.heap ? shared : team_attach(heap);
	struct node *volatile node = team_node(shared, 7);
	const struct fallow_ref ref = fallow_ref_add(shared, FALLOW_REF_WEAK, (fallow_value)node);

	if (thread != shared)
		fallow_detach(shared);
	fallow_call_blocking(thread, announce_and_wait, NULL);
	ASSERT_EQ(node, fallow_decode(thread, ref));
	EXPECT_EQ(7, node->number);
	return NULL;
}

static void compact_beside_a_stack(struct fallow_heap *heap)
{
	const pthread_t thread = process_start_thread(hold_on_the_stack, heap);

	team_await(&is_ready);
	list_grow(0, MIB / sizeof(struct node), FALLOW_SPACE_YOUNG);
	list_thin(0, 16);
	world_collect_each();
	EXPECT_LT(0, world_stats().moved_bytes);
	atomic_store(&is_done, true);
	team_join(thread);
	world_collect_each();
}

TEST(another_threads_stack_keeps_and_pins_an_object)
{
	TEAM_OPEN(.scan_stacks = true);
	compact_beside_a_stack(team.heap);
}

TEST(stack_that_only_a_local_heap_scans_does_too)
{
	TEAM_OPEN(.scan_stacks = false);
	compact_beside_a_stack(TEAM_LOCAL_HEAP(.scan_stacks = true));
}

static void build_on_the_stack(size_t index)
{
	struct node *list = NULL;
	size_t count = 0;

	for (size_t i = 0; i < EACH; i++) {
		struct node *node = team_node(world.thread, i);

		node->next = (fallow_value)list;
		list = node;
		world_litter(512);
		if (i % (EACH / 5) == index)
			world_collect(FALLOW_COLLECT_FULL);
	}
	for (; list; list = (struct node *)list->next)
		ASSERT_EQ(EACH - ++count, list->number);
	EXPECT_EQ(EACH, count);
}

TEST(stacks_of_threads_stopped_at_safepoints_are_roots)
{
	TEAM_OPEN(.scan_stacks = true);
	team_run(build_on_the_stack);
}

TEST_HARNESS_MAIN
