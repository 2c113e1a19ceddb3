/* SPDX-License-Identifier: MIT */
/* A barrier-free heap finds plain stores: by young collections, where the kernel tracks writes. */
#include <fcntl.h>
#include <unistd.h>

#include "selftests/heap/support/holders.h"

#define SPARE_ROOT HOLDERS_SORTS

FIXTURE(plain)
{
	bool tracked;
};
FIXTURE_VARIANT(plain){};
FIXTURE_VARIANT_ADD_WITH(plain, root, .user = USER_ROOT){};
FIXTURE_VARIANT_ADD_WITH(plain, user, .user = USER_ORDINARY){};

FIXTURE_SETUP(plain)
{
	self->tracked = holders_should_be_tracked();
	holders_open();
}

TEST_F(plain, store_is_found_in_every_sort_of_old_object)
{
	for (size_t sort = 0; sort < HOLDERS_SORTS; sort++) {
		/* One page, scattered pages, and then runs of them. */
		for (size_t count = 1; count <= 900; count *= 30) {
			holders_write_sort(sort, count);
			EXPECT_EQ(self->tracked, holders_collect());
		}
	}
}

TEST_F(plain, only_written_pages_are_scanned)
{
	if (!self->tracked)
		SKIP("the kernel does not track writes");
	EXPECT_TRUE(holders_are_tracked());
	holders_write_sort(HOLDERS_TRACED, 1);
	world_collect(FALLOW_COLLECT_YOUNG);
	EXPECT_LT(0, holders_scanned);
	EXPECT_LE(holders_scanned, 2 * process_page_size() / sizeof(struct node));
}

static void expect_nodes_every(const struct vector *vector, size_t first, size_t step)
{
	fallow_verify(world.thread);
	for (size_t i = first; i < vector->array.length; i += step)
		ASSERT_EQ(i, ((const struct node *)vector->slots[i])->number);
}

/* These are more runs than one request to the kernel returns. */
TEST_F(plain, first_and_last_slots_of_alternate_pages_are_found)
{
	const size_t page = process_page_size() / sizeof(fallow_value);
	const size_t header = sizeof(struct vector) / sizeof(fallow_value);
	struct vector *vector = world_keep(
		SPARE_ROOT, world_new(world.vector, 600 * page - header, FALLOW_SPACE_OLD));

	world_collect(FALLOW_COLLECT_OLD);
	for (size_t first = page - header; first < 2 * page; first += page - 1) {
		for (size_t i = first; i < vector->array.length; i += 2 * page)
			vector->slots[i] = (fallow_value)world_node(i, FALLOW_SPACE_YOUNG);
		EXPECT_EQ(self->tracked, holders_collect());
		expect_nodes_every(vector, first, 2 * page);
	}
}

TEST_F(plain, store_is_found_in_an_object_born_old_since_the_last_collection)
{
	static const size_t lengths[] = { 1, 1000, 40000 };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(lengths); i++) {
		const size_t last = lengths[i / 2] - 1;
		struct vector *vector;

		world_keep(SPARE_ROOT,
			   world_new(world.vector, last + 1,
				     i % 2 ? FALLOW_SPACE_OLD : FALLOW_SPACE_NON_MOVABLE));
		world_keep(SPARE_ROOT + 1, world_node(last, FALLOW_SPACE_YOUNG));
		vector = world_root(SPARE_ROOT);
		vector->slots[last] = world.roots[SPARE_ROOT + 1];
		world_keep(SPARE_ROOT + 1, NULL);
		EXPECT_EQ(self->tracked, holders_collect());
		expect_nodes_every(world_root(SPARE_ROOT), last, 1);
	}
}

TEST_F_WITH(plain, stores_are_found_as_objects_move_and_regions_are_reused,
	    .env = { "FALLOW_STRESS=15" })
{
	const uint64_t young = world_stats().young_collections;

	for (size_t round = 0; round < 6; round++) {
		world_keep(SPARE_ROOT, world_new(world.vector, 30000 + 9000 * round, round % 2));
		holders_write();
		EXPECT_EQ(self->tracked, holders_collect());
	}
	EXPECT_EQ(self->tracked, world_stats().young_collections > young + 6);
}

TEST_F(plain, weak_slot_follows_a_young_object_or_is_cleared)
{
	const struct fallow_class *type =
		WORLD_CLASS(.name = "weak", .fixed_size = sizeof(struct node),
			    .fixed.weak = FALLOW_SLOT(struct node, next) |
					  FALLOW_SLOT(struct node, other));
	struct node *weak = world_keep(SPARE_ROOT, world_new(type, 0, FALLOW_SPACE_NON_MOVABLE));

	world_collect(FALLOW_COLLECT_OLD);
	weak->next = (fallow_value)world_keep(SPARE_ROOT + 1, world_node(1, FALLOW_SPACE_YOUNG));
	weak->other = (fallow_value)world_node(2, FALLOW_SPACE_YOUNG);
	EXPECT_EQ(self->tracked, holders_collect());
	EXPECT_EQ(world.roots[SPARE_ROOT + 1], fallow_load_weak(world.thread, &weak->next));
	EXPECT_EQ(0, fallow_load_weak(world.thread, &weak->other));
}

TEST_F(plain, reference_that_read_puts_in_the_heap_is_found)
{
	static const size_t lengths[] = { 1000, 100000 };
	int ends[2];

	ASSERT_EQ(0, pipe2(ends, O_CLOEXEC));
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		const size_t last = lengths[i] - 1;
		struct vector *vector = world_keep(
			SPARE_ROOT, world_new(world.vector, last + 1, FALLOW_SPACE_NON_MOVABLE));
		fallow_value young;

		world_collect(FALLOW_COLLECT_OLD);
		young = (fallow_value)world_node(last, FALLOW_SPACE_YOUNG);
		ASSERT_EQ(sizeof(young), write(ends[1], &young, sizeof(young)));
		ASSERT_EQ(sizeof(young), read(ends[0], &vector->slots[last], sizeof(young)));
		EXPECT_EQ(self->tracked, holders_collect());
		expect_nodes_every(vector, last, 1);
	}
}

TEST_F(plain, long_read_into_protected_pages_is_complete)
{
	const int zeros = open("/dev/zero", O_RDONLY | O_CLOEXEC);
	struct vector *vector = world_keep(
		SPARE_ROOT, world_new(world.vector, MIB / sizeof(fallow_value), FALLOW_SPACE_OLD));

	for (size_t i = 0; i < vector->array.length / 2; i++)
		vector->slots[i] = (fallow_value)vector;
	world_collect(FALLOW_COLLECT_OLD);
	EXPECT_EQ(MIB, read(zeros, vector->slots, MIB));
	EXPECT_TRUE(pattern_is_zero(vector->slots, MIB));
}

/* A fault that raised a blocked signal would kill the process. */
TEST_F_WITH(plain, takes_no_signal_and_no_thread, .env = { "FALLOW_PAGER=off" })
{
	const unsigned long long caught = process_thread_status(gettid(), "SigCgt:", 16);
	sigset_t all;

	sigfillset(&all);
	ASSERT_EQ(0, pthread_sigmask(SIG_BLOCK, &all, NULL));
	holders_exercise(self->tracked);
	EXPECT_EQ(caught, process_thread_status(gettid(), "SigCgt:", 16));
	EXPECT_EQ(0, process_thread_status(gettid(), "SigPnd:", 16));
#ifndef __SANITIZE_THREAD__
	EXPECT_EQ(0, caught & (1U << (SIGSEGV - 1) | 1U << (SIGBUS - 1)));
	EXPECT_EQ(1, process_thread_status(gettid(), "Threads:", 10));
#endif
}

FIXTURE(paged){};
FIXTURE_MODES(paged);

/* A range can have only one userfaultfd, and the pager may have had it first. */
TEST_F(paged, heap_that_the_pager_populates_is_tracked)
{
	const bool tracked = holders_should_be_tracked();

	heap_start_pager();
	holders_open();
	for (size_t round = 0; round < 4; round++) {
		holders_write();
		list_grow(SPARE_ROOT, 64 * KIB / SCALE, FALLOW_SPACE_YOUNG);
		EXPECT_EQ(tracked, holders_collect());
	}
	EXPECT_EQ(4 * (64 * KIB / SCALE), list_check(SPARE_ROOT, 1));
	EXPECT_TRUE(!tracked || EVENTUALLY(holders_are_tracked()));
}

TEST_HARNESS_MAIN
