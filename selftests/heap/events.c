/* SPDX-License-Identifier: MIT */
/* What each event says, when it comes, and what listening costs. */
#include <string.h>

#include "selftests/heap/support/world.h"

/* A letter for each event but allocation, and the arguments of the last of each. */
struct log {
	struct fallow_listener listener;
	char text[64];
	size_t allocations;
	const void *object, *from, *to, *dead;
	size_t size, moved_size;
	const struct fallow_class *type;
	enum fallow_space space;
};

static void log_letter(struct log *log, char letter)
{
	const size_t length = strlen(log->text);

	ASSERT_LT(length + 1, sizeof(log->text));
	log->text[length] = letter;
}

static void on_allocated(void *object, size_t size, const struct fallow_class *type,
			 enum fallow_space space, void *data)
{
	struct log *log = data;

	EXPECT_EQ(type, fallow_class_of(object));
	EXPECT_EQ(size, fallow_object_size(object));
	log->allocations++;
	log->object = object;
	log->size = size;
	log->type = type;
	log->space = space;
}

static void on_moved(const void *from, void *to, size_t size, void *data)
{
	struct log *log = data;

	log_letter(log, 'm');
	log->from = from;
	log->to = to;
	log->moved_size = size;
}

static void on_died(const void *object, void *data)
{
	log_letter(data, 'd');
	((struct log *)data)->dead = object;
}

static void on_began(enum fallow_collection kind, void *data)
{
	log_letter(data, "YOF"[kind]);
}

static void on_ended(enum fallow_collection kind, void *data)
{
	log_letter(data, "yof"[kind]);
}

static void log_begin(struct log *log, bool with_allocations)
{
	*log = (struct log){ .listener = { sizeof(log->listener), log,
					   with_allocations ? on_allocated : NULL, on_moved,
					   on_died, on_began, on_ended, NULL, NULL } };
	ASSERT_EQ(0, fallow_listener_add(world.thread, &log->listener, NULL));
}

FIXTURE(any){};
FIXTURE_VARIANT(any)
{
	bool is_shared;
};
FIXTURE_VARIANT_ADD(any, local){ false };
FIXTURE_VARIANT_ADD(any, shared){ true };

FIXTURE_SETUP(any)
{
	WORLD_OPEN(.is_shared = variant->is_shared);
}

TEST_F(any, allocation_gives_address_size_class_and_space)
{
	static const enum fallow_space spaces[] = { FALLOW_SPACE_YOUNG, FALLOW_SPACE_OLD,
						    FALLOW_SPACE_NON_MOVABLE,
						    FALLOW_SPACE_READ_ONLY };
	const void *object;
	struct log log;

	log_begin(&log, true);
	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++) {
		object = world_new(world.bytes, 13, spaces[i]);
		EXPECT_EQ(object, log.object);
		EXPECT_EQ(sizeof(struct bytes) + 16, log.size);
		EXPECT_EQ(world.bytes, log.type);
		EXPECT_EQ(spaces[i], log.space);
	}
	object = fallow_allocate_array(world.thread, world.bytes, MIB);
	EXPECT_EQ(object, log.object);
	EXPECT_EQ(FALLOW_SPACE_HUGE, log.space);
	EXPECT_NULL(fallow_allocate_array(world.thread, world.bytes, SIZE_MAX));
	EXPECT_EQ(ARRAY_SIZE(spaces) + 1, log.allocations);
}

TEST_F(any, collection_begins_and_ends_with_the_kind_that_is_done)
{
	struct log log;

	log_begin(&log, false);
	world_collect_each();
	EXPECT_STREQ("YyOoFf", log.text);
}

TEST_F(any, death_is_told_once_and_only_of_a_watched_object)
{
	void *watched = world_keep(0, world_node(0, FALLOW_SPACE_NON_MOVABLE));
	struct log log;

	log_begin(&log, false);
	world_node(1, FALLOW_SPACE_NON_MOVABLE);
	ASSERT_EQ(0, fallow_watch(world.thread, watched));
	world_collect(FALLOW_COLLECT_OLD);
	world_keep(0, NULL);
	world_collect(FALLOW_COLLECT_OLD);
	world_collect(FALLOW_COLLECT_OLD);
	EXPECT_STREQ("OoOdoOo", log.text);
	EXPECT_EQ(watched, log.dead);
}

static void finalize(struct fallow_thread *thread, void *object, void *data)
{
	(void)thread;
	(void)object;
	log_letter(data, '-');
}

TEST_F(any, death_comes_after_the_finalizer)
{
	void *watched = world_node(0, FALLOW_SPACE_NON_MOVABLE);
	struct log log;

	ASSERT_EQ(0, fallow_watch(world.thread, watched));
	ASSERT_EQ(0, fallow_finalizer_add(world.thread, watched, finalize, &log));
	world_keep(0, watched);
	log_begin(&log, false);
	world_keep(0, NULL);
	world_collect(FALLOW_COLLECT_OLD);
	fallow_finalizers_run(world.thread);
	world_collect(FALLOW_COLLECT_OLD);
	EXPECT_STREQ("Oo-Odo", log.text);
}

TEST_F(any, removed_listener_hears_no_more_and_the_others_do)
{
	struct log logs[3];

	for (size_t i = 0; i < ARRAY_SIZE(logs); i++)
		log_begin(&logs[i], true);
	world_litter(sizeof(struct node));
	EXPECT_EQ(0, fallow_listener_remove(world.thread, &logs[1].listener));
	EXPECT_EQ(-ENOENT, fallow_listener_remove(world.thread, &logs[1].listener));
	world_litter(sizeof(struct node));
	world_collect(FALLOW_COLLECT_OLD);
	for (size_t i = 0; i < ARRAY_SIZE(logs); i++) {
		EXPECT_EQ(i == 1 ? 1 : 2, logs[i].allocations);
		EXPECT_STREQ(i == 1 ? "" : "Oo", logs[i].text);
	}
	world_close();
}

/* Whether the allocation after this one would be made without a call. */
static bool allocation_is_inline(void)
{
	world_litter(sizeof(struct node));
	return (size_t)(world.thread->limit - world.thread->cursor) >= sizeof(struct node);
}

TEST_F(any, inline_path_is_slow_only_while_someone_hears_allocations)
{
	struct log deaf, first, second;

	log_begin(&deaf, false);
	EXPECT_TRUE(allocation_is_inline());
	log_begin(&first, true);
	log_begin(&second, true);
	EXPECT_FALSE(allocation_is_inline());
	EXPECT_EQ(1, first.allocations);
	ASSERT_EQ(0, fallow_listener_remove(world.thread, &second.listener));
	EXPECT_FALSE(allocation_is_inline());
	ASSERT_EQ(0, fallow_listener_remove(world.thread, &first.listener));
	EXPECT_TRUE(allocation_is_inline());
}

TEST_F(any, bad_listener_or_lack_of_memory_is_refused)
{
	struct {
		struct fallow_listener known;
		size_t unknown;
	} newer = { { .size = sizeof(newer) }, 1 };
	struct fallow_error error;

	EXPECT_EQ(-EINVAL, fallow_listener_add(world.thread, &(struct fallow_listener){ 0 }, NULL));
	EXPECT_EQ(-EINVAL, fallow_listener_add(world.thread, NULL, NULL));
	EXPECT_EQ(-E2BIG, fallow_listener_add(world.thread, &newer.known, &error));
	EXPECT_MATCH("*fallow_listener*", error.message);
	newer.unknown = 0;
	world_keep(0, world_node(0, FALLOW_SPACE_OLD));
	fallow_inject(INJECT_MALLOC, 1, ENOMEM);
	EXPECT_EQ(-ENOMEM, fallow_listener_add(world.thread, &newer.known, NULL));
	EXPECT_EQ(-ENOMEM, fallow_watch(world.thread, world_root(0)));
	EXPECT_EQ(-ENOENT, fallow_listener_remove(world.thread, &newer.known));
}

static void allocate_regardless(enum fallow_collection kind, void *data)
{
	(void)kind;
	(void)data;
	world_litter(sizeof(struct node));
}

TEST_F_ABORT(any, listener_that_allocates_in_a_collection_is_caught, "a callback")
{
	const struct fallow_listener listener = { .size = sizeof(listener),
						  .collection_began = allocate_regardless };

	ASSERT_EQ(0, fallow_listener_add(world.thread, &listener, NULL));
	world_collect(FALLOW_COLLECT_OLD);
}

TEST(move_gives_both_addresses_and_the_new_size)
{
	struct log log;
	void *from;

	WORLD_OPEN(0);
	log_begin(&log, false);
	from = world_keep(0, world_node(0, FALLOW_SPACE_YOUNG));
	fallow_object_hash(from);
	world_collect(FALLOW_COLLECT_YOUNG);
	EXPECT_STREQ("Ymy", log.text);
	EXPECT_EQ(from, log.from);
	EXPECT_EQ(world_root(0), log.to);
	EXPECT_EQ(sizeof(struct node) + sizeof(uint64_t), log.moved_size);
}

TEST(local_heaps_listener_hears_what_a_shared_collection_does_to_it)
{
	struct log of_shared, of_local;
	struct fallow_thread *shared;
	struct fallow_heap *heap;

	WORLD_OPEN(.is_shared = true);
	log_begin(&of_shared, true);
	shared = world.thread;
	heap = world.heap;
	ASSERT_EQ(0, fallow_remove_roots(shared, world.roots));
	WORLD_OPEN(.shared_heap = heap);
	log_begin(&of_local, true);
	world_keep(0, world_node(0, FALLOW_SPACE_YOUNG));
	ASSERT_EQ(0, fallow_collect(shared, FALLOW_COLLECT_OLD));
	EXPECT_STREQ("Ymy", of_local.text);
	EXPECT_EQ(world_root(0), of_local.to);
	EXPECT_STREQ("Oo", of_shared.text);
	EXPECT_EQ(0, of_shared.allocations);
}

static pthread_barrier_t steps;

static void *allocate_before_and_after(void *first)
{
	struct fallow_thread *thread;

	world = *(struct world *)first;
	world.thread = thread = fallow_attach(world.heap, NULL);
	ASSERT_NE(NULL, thread);
	EXPECT_TRUE(allocation_is_inline());
	fallow_blocking_begin(thread);
	pthread_barrier_wait(&steps);
	pthread_barrier_wait(&steps);
	fallow_blocking_end(thread);
	EXPECT_FALSE(allocation_is_inline());
	return NULL;
}

TEST(new_listener_hears_a_thread_that_already_had_a_buffer)
{
	pthread_t other;
	struct log log;

	WORLD_OPEN(.is_shared = true);
	pthread_barrier_init(&steps, NULL, 2);
	other = process_start_thread(allocate_before_and_after, &world);
	pthread_barrier_wait(&steps);
	log_begin(&log, true);
	pthread_barrier_wait(&steps);
	process_join_thread(other);
	EXPECT_EQ(1, log.allocations);
}

TEST_HARNESS_MAIN
