/* SPDX-License-Identifier: MIT */
/* Global and weak references belong to a heap, not to a thread. */
#include "selftests/refs/support/world.h"

FIXTURE_COLLECTIONS(global, false);

static struct fallow_ref globals[MANY], weaks[MANY];

static void make_pairs(void)
{
	for (size_t i = 0; i < MANY; i++) {
		globals[i] = hold(cell_new(i));
		weaks[i] = watch(object_of(globals[i]));
	}
}

static void delete_even_globals(void)
{
	for (size_t i = 0; i < MANY; i += 2)
		fallow_ref_delete(thread, globals[i]);
}

static void expect_only_odd_pairs_alive(void)
{
	for (size_t i = 0; i < MANY; i += 2) {
		ASSERT_TRUE(has_died(weaks[i]));
		ASSERT_EQ(i + 1, id_at(globals[i + 1]));
		ASSERT_EQ(object_of(globals[i + 1]), object_of(weaks[i + 1]));
	}
}

TEST_F(global, weak_reference_follows_its_object_until_it_dies)
{
	make_pairs();
	delete_even_globals();
	collect(variant->kind);
	expect_only_odd_pairs_alive();
}

TEST_F(global, weak_reference_to_a_promoted_object_is_cleared_by_a_major_collection)
{
	make_pairs();
	collect(FALLOW_COLLECT_YOUNG);
	delete_even_globals();
	collect(variant->kind);
	EXPECT_EQ(variant->kind != FALLOW_COLLECT_YOUNG, has_died(weaks[0]));
	collect(FALLOW_COLLECT_OLD);
	expect_only_odd_pairs_alive();
}

static void *take_over(void *kind)
{
	thread = fallow_attach(heap, NULL);
	ASSERT_NE(NULL, thread);
	delete_even_globals();
	collect((enum fallow_collection)(uintptr_t)kind);
	expect_only_odd_pairs_alive();
	globals[0] = hold(cell_new(77));
	fallow_detach(thread);
	return NULL;
}

TEST_F(global, references_go_with_the_heap_to_another_thread_and_back)
{
	struct fallow_ref handled, local;

	make_pairs();
	handled = watch(object_of(refer(FALLOW_REF_HANDLE, cell_new(1))));
	local = watch(object_of(refer(FALLOW_REF_LOCAL, cell_new(2))));
	fallow_detach(thread);
	process_join_thread(process_start_thread(take_over, (void *)(uintptr_t)variant->kind));
	thread = fallow_attach(heap, NULL);
	ASSERT_NE(NULL, thread);
	collect(variant->kind);
	expect_only_odd_pairs_alive();
	EXPECT_EQ(77, id_at(globals[0]));
	EXPECT_TRUE(has_died(handled));
	EXPECT_TRUE(has_died(local));
}

static void *release_even(void *refs)
{
	for (size_t i = 0; i < MANY; i += 2)
		fallow_ref_release(heap, ((struct fallow_ref *)refs)[i]);
	fallow_ref_release(heap, (struct fallow_ref){ 0 });
	return NULL;
}

TEST_F(global, unattached_thread_releases_them)
{
	make_pairs();
	process_join_thread(process_start_thread(release_even, globals));
	collect(variant->kind);
	expect_only_odd_pairs_alive();
}

TEST_F(global, they_may_be_released_while_the_owner_collects)
{
	pthread_t releaser;

	make_pairs();
	releaser = process_start_thread(release_even, globals);
	for (size_t i = 0; i < 10; i++) {
		const struct fallow_ref ref = hold(cell_new(i));

		collect(variant->kind);
		EXPECT_EQ(i, id_at(ref));
		fallow_ref_delete(thread, ref);
	}
	process_join_thread(releaser);
	collect(FALLOW_COLLECT_OLD);
	expect_only_odd_pairs_alive();
}

TEST_F(global, released_entries_are_reused_after_a_collection)
{
	const uintptr_t mask = FALLOW_REF_ENTRY_MASK;
	size_t reused = 0;

	make_pairs();
	collect(variant->kind);
	process_join_thread(process_start_thread(release_even, globals));
	process_join_thread(process_start_thread(release_even, weaks));
	collect(variant->kind);
	for (size_t i = 0; i < MANY; i++) {
		reused += (hold(NULL).word & mask) == (globals[0].word & mask);
		reused += (watch(NULL).word & mask) == (weaks[0].word & mask);
	}
	EXPECT_EQ(2, reused);
}

TEST_HARNESS_MAIN
