/* SPDX-License-Identifier: MIT */
/* Creating heaps, and using them from several threads. */
#include "selftests/heap/support/world.h"

#define THREADS 4
#define NODES (100000 / SCALE)

TEST(other_version_of_the_fast_paths_is_refused)
{
	struct fallow_error error;

	EXPECT_NULL(fallow_heap_create_versioned(FALLOW_FAST_PATH_VERSION + 1, NULL, &error));
	EXPECT_EQ(EPROTO, error.code);
	EXPECT_MATCH("*version 2*version 1", error.message);
}

TEST(faulty_options_are_refused_with_their_cause)
{
	static const struct {
		const char *cause;
		struct fallow_heap_options options;
	} cases[] = {
		{ "*limit must be from 1 MiB*", { .limit = MIB - 1 } },
		{ "tag_mask 0xf covers*", { .tag_mask = 15 } },
		{ "tag 0x2 has bits outside*", { .tag_mask = 1, .tag = 2 } },
		{ "*cleared value * is a reference", { .cleared = 8 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct fallow_heap_options options = cases[i].options;
		struct fallow_error error = { 0 };

		options.size = sizeof(options);
		EXPECT_NULL(fallow_heap_create(&options, &error));
		EXPECT_EQ(EINVAL, error.code);
		EXPECT_MATCH(cases[i].cause, error.message);
	}
}

TEST(emptied_nursery_is_kept_from_other_heaps_until_an_old_collection)
{
	struct fallow_thread *other = fallow_attach(fallow_heap_create(NULL, NULL), NULL);
	size_t used;
	void *first;

	WORLD_OPEN();
	first = world_node(1, FALLOW_SPACE_YOUNG);
	world_collect(FALLOW_COLLECT_YOUNG);
	EXPECT_NE(first, fallow_allocate(other, world.node));
	EXPECT_EQ(first, world_node(2, FALLOW_SPACE_YOUNG));
	world_collect(FALLOW_COLLECT_YOUNG);
	used = heap_stats().used_bytes;
	world_collect(FALLOW_COLLECT_OLD);
	EXPECT_LT(heap_stats().used_bytes, used);
}

static size_t used_after_emptying_a_nursery(size_t size)
{
	world_litter(size);
	world_collect(FALLOW_COLLECT_YOUNG);
	return heap_stats().used_bytes;
}

TEST(emptied_nursery_goes_back_once_it_is_unused_or_the_heap_idles)
{
	size_t large, small;

	WORLD_OPEN();
	large = used_after_emptying_a_nursery(MIB);
	small = used_after_emptying_a_nursery(KIB);
	EXPECT_LT(small, large);
	fallow_report_idle(world.thread, 0);
	EXPECT_LT(heap_stats().used_bytes, small);
}

TEST_WITH(emptied_nursery_is_not_kept_under_a_limit, .env = { "FALLOW_LIMIT=1G" })
{
	WORLD_OPEN();
	EXPECT_EQ(used_after_emptying_a_nursery(KIB), used_after_emptying_a_nursery(MIB));
}

TEST(options_need_their_size)
{
	const struct fallow_heap_options options = { .limit = MIB };
	struct fallow_error error = { 0 };

	EXPECT_NULL(fallow_heap_create(&options, &error));
	EXPECT_MATCH("*fallow_heap_options*", error.message);
}

TEST(options_past_an_older_size_are_not_read)
{
	const struct fallow_heap_options options = {
		.size = offsetof(struct fallow_heap_options, tag_mask),
		.tag_mask = ~(fallow_value)0,
	};

	EXPECT_NE(NULL, fallow_heap_create(&options, NULL));
}

TEST(newer_options_are_accepted_only_while_zero)
{
	struct {
		struct fallow_heap_options known;
		size_t unknown;
	} options = { .known.size = sizeof(options) };

	EXPECT_NE(NULL, fallow_heap_create(&options.known, NULL));
	options.unknown = 1;
	EXPECT_NULL(fallow_heap_create(&options.known, NULL));
}

TEST(figures_stop_at_the_size_given)
{
	struct fallow_heap_stats stats = { .size = 0, .committed_bytes = 77 };

	WORLD_OPEN(.limit = 8 * MIB);
	EXPECT_EQ(-EINVAL, fallow_heap_stats_read(world.thread, &stats));
	stats.size = offsetof(struct fallow_heap_stats, committed_bytes);
	EXPECT_EQ(0, fallow_heap_stats_read(world.thread, &stats));
	EXPECT_EQ(8 * MIB, stats.limit_bytes);
	EXPECT_EQ(77, stats.committed_bytes);
}

static void *work_in_a_heap_of_its_own(void *unused)
{
	WORLD_OPEN(.mark_threads = 2);
	for (size_t round = 1; round <= 3; round++) {
		list_grow(0, NODES, FALLOW_SPACE_YOUNG);
		world_litter(4 * MIB / SCALE);
		world_collect_each();
		EXPECT_EQ(round * NODES, list_check(0, 1));
	}
	world_close();
	return unused;
}

TEST(heaps_on_several_threads_are_independent)
{
	pthread_t threads[THREADS];
	const struct node *node;

	/* This thread never reaches a safepoint, and the others must not need it to. */
	WORLD_OPEN(0);
	node = world_node(5, FALLOW_SPACE_YOUNG);
	for (size_t i = 0; i < THREADS; i++)
		threads[i] = process_start_thread(work_in_a_heap_of_its_own, NULL);
	for (size_t i = 0; i < THREADS; i++)
		process_join_thread(threads[i]);
	EXPECT_EQ(5, node->number);
	EXPECT_EQ(0, world_collections());
}

static void *fail_to_attach(void *heap)
{
	struct fallow_error error = { 0 };

	EXPECT_NULL(fallow_attach(heap, &error));
	EXPECT_EQ(EBUSY, error.code);
	return NULL;
}

TEST(second_thread_cannot_attach)
{
	WORLD_OPEN(0);
	process_join_thread(process_start_thread(fail_to_attach, world.heap));
}

/* Only the heap's own handover orders these threads. */
static void *take_a_turn(void *argument)
{
	struct world *shared = argument;
	struct fallow_thread *thread;

	ASSERT_TRUE(EVENTUALLY((thread = fallow_attach(shared->heap, NULL))));
	world = *shared;
	world.thread = thread;
	ASSERT_EQ(0, fallow_add_roots(thread, world.roots, 1));
	list_grow(0, NODES, FALLOW_SPACE_YOUNG);
	shared->roots[0] = world.roots[0];
	ASSERT_EQ(0, fallow_remove_roots(thread, world.roots));
	fallow_detach(thread);
	return NULL;
}

TEST(heap_can_be_handed_between_threads)
{
	pthread_t threads[THREADS];

	WORLD_OPEN(0);
	for (size_t i = 0; i < THREADS; i++)
		threads[i] = process_start_thread(take_a_turn, &world);
	fallow_detach(world.thread);
	for (size_t i = 0; i < THREADS; i++)
		process_join_thread(threads[i]);
	world.thread = fallow_attach(world.heap, NULL);
	ASSERT_NE(NULL, world.thread);
	world_collect_each();
	EXPECT_EQ(THREADS * NODES, list_check(0, 1));
}

TEST(destroyed_heaps_leave_their_memory_for_the_next)
{
	size_t fresh = 0;

	for (size_t round = 0; round < 40; round++) {
		WORLD_OPEN(0);
		list_grow(0, 10000, FALLOW_SPACE_READ_ONLY);
		ASSERT_EQ(0, fallow_seal_read_only(world.thread, NULL));
		for (enum fallow_space space = 0; space <= FALLOW_SPACE_NON_MOVABLE; space++)
			list_grow(1, 10000, space);
		fallow_verify(world.thread);
		world_close();
		if (round == 4)
			fresh = heap_stats().fresh_bytes;
	}
	EXPECT_LE(heap_stats().fresh_bytes, fresh + 16 * MIB);
}

TEST_WITH(destroying_a_heap_in_use_is_reported, .signal = SIGABRT,
	  .message = "fallow: *still attached*")
{
	WORLD_OPEN(0);
	fallow_heap_destroy(world.heap);
}

#define ACTORS 200

static void for_each_actor(struct world *actors, void (*act)(void))
{
	for (size_t i = 0; i < ACTORS; i++) {
		world = actors[i];
		ASSERT_NE(NULL, world.thread = fallow_attach(world.heap, NULL));
		act();
		fallow_detach(world.thread);
		actors[i] = world;
	}
}

static void keep_a_few(void)
{
	list_grow(0, 20, FALLOW_SPACE_YOUNG);
}

static void work_and_rest(void)
{
	world_litter(MIB);
	world_collect(FALLOW_COLLECT_FULL);
	EXPECT_EQ(20, list_check(0, 1));
}

static void open_actors(struct world *actors)
{
	for (size_t i = 0; i < ACTORS; i++) {
		WORLD_OPEN();
		fallow_detach(world.thread);
		actors[i] = world;
	}
}

TEST(heap_with_few_objects_is_small_and_a_full_collection_makes_it_so_again)
{
	static struct world actors[ACTORS];
	const size_t before = process_resident();

	open_actors(actors);
	for_each_actor(actors, keep_a_few);
	EXPECT_LE(process_resident() - before, ACTORS * 8 * process_page_size() * SCALE * SCALE);
	for_each_actor(actors, work_and_rest);
	EXPECT_LE(process_resident() - before,
		  (ACTORS * 8 * process_page_size() + 2 * MIB) * SCALE * SCALE);
}

static void keep_one_that_cannot_move(void)
{
	world_keep(1, world_node(7, FALLOW_SPACE_NON_MOVABLE));
}

static void collect_old(void)
{
	world_collect(FALLOW_COLLECT_OLD);
	EXPECT_EQ(7, ((struct node *)world_root(1))->number);
}

/* Its objects' page, that of their allocation bits, and a share of the region's tables. */
TEST(small_heap_among_many_keeps_three_pages_for_a_space)
{
	static struct world actors[ACTORS];
	const size_t most = ACTORS * 7 * process_page_size() / 2 * SCALE * SCALE;
	size_t before;

	open_actors(actors);
	before = process_resident();
	for_each_actor(actors, keep_one_that_cannot_move);
	EXPECT_LE(process_resident() - before, most);
	for_each_actor(actors, collect_old);
	EXPECT_LE(process_resident() - before, most);
}

static void keep_one_that_is_old(void)
{
	world_keep(2, world_node(8, FALLOW_SPACE_OLD));
}

static void collect_young(void)
{
	world_collect(FALLOW_COLLECT_YOUNG);
}

static void collect_fully(void)
{
	world_collect(FALLOW_COLLECT_FULL);
	EXPECT_EQ(7, ((struct node *)world_root(1))->number);
}

/* With pages of 4 KiB, that is 32 KiB. The rest is for the classes, and the tables that all heaps share. */
static void expect_eight_pages_after_each(void (*const *acts)(void), size_t count)
{
	static struct world actors[ACTORS];
	const size_t before = process_resident();

	open_actors(actors);
	for (size_t i = 0; i < count; i++) {
		for_each_actor(actors, acts[i]);
		EXPECT_LE(process_resident() - before,
			  (ACTORS * 8 + 32) * process_page_size() * SCALE * SCALE);
	}
}

TEST(small_heap_among_many_takes_eight_pages_with_objects_in_three_spaces)
{
	static void (*const acts[])(void) = {
		keep_a_few, collect_young, keep_one_that_is_old, keep_one_that_cannot_move,
		keep_a_few, collect_fully, keep_one_that_is_old, keep_one_that_cannot_move,
		keep_a_few
	};

	expect_eight_pages_after_each(acts, ARRAY_SIZE(acts));
}

static void keep_one_that_is_read_only(void)
{
	world_keep(3, world_node(9, FALLOW_SPACE_READ_ONLY));
}

static void collect_and_read(void)
{
	collect_fully();
	EXPECT_EQ(9, ((struct node *)world_root(3))->number);
}

static void seal(void)
{
	ASSERT_EQ(0, fallow_seal_read_only(world.thread, NULL));
}

TEST(small_heap_takes_no_more_with_read_only_objects_too)
{
	static void (*const acts[])(void) = { keep_a_few,
					      collect_young,
					      keep_one_that_is_old,
					      keep_one_that_cannot_move,
					      keep_one_that_is_read_only,
					      keep_a_few,
					      collect_and_read,
					      keep_one_that_is_old,
					      keep_one_that_is_read_only,
					      keep_a_few,
					      collect_old,
					      keep_a_few,
					      keep_one_that_is_old,
					      seal };

	expect_eight_pages_after_each(acts, ARRAY_SIZE(acts));
}

TEST_HARNESS_MAIN
