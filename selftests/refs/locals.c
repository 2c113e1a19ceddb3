/* SPDX-License-Identifier: MIT */
/* Local references last until they are deleted or their frame is popped. */
#include "selftests/harness/pattern.h"
#include "selftests/refs/support/world.h"

FIXTURE_COLLECTIONS(local, false);

static struct fallow_ref local_new(size_t id)
{
	return refer(FALLOW_REF_LOCAL, cell_new(id));
}

static uintptr_t entry_of(struct fallow_ref ref)
{
	return ref.word & FALLOW_REF_ENTRY_MASK;
}

TEST_F(local, deleting_one_frees_its_object_and_no_other)
{
	struct fallow_ref locals[MANY], watched[MANY];

	for (size_t i = 0; i < MANY; i++) {
		locals[i] = local_new(i);
		watched[i] = watch(object_of(locals[i]));
	}
	for (size_t i = 0; i < MANY; i += 2)
		fallow_ref_delete(thread, locals[i]);
	collect(variant->kind);
	for (size_t i = 0; i < MANY; i += 2) {
		ASSERT_TRUE(has_died(watched[i]));
		ASSERT_EQ(i + 1, id_at(locals[i + 1]));
	}
}

TEST_F(local, popping_frees_only_that_frames_objects)
{
	const struct fallow_ref outer = local_new(1);
	struct fallow_ref inner[MANY];

	ASSERT_EQ(0, fallow_frame_push(thread));
	for (size_t i = 0; i < MANY; i++)
		inner[i] = watch(object_of(local_new(i)));
	fallow_frame_pop(thread);
	collect(variant->kind);
	EXPECT_EQ(1, id_at(outer));
	for (size_t i = 0; i < MANY; i++)
		ASSERT_TRUE(has_died(inner[i]));
}

TEST_F(local, deleted_entry_is_reused_only_by_its_own_frame)
{
	const struct fallow_ref first = local_new(1), second = local_new(2);
	struct fallow_ref again;

	ASSERT_EQ(0, fallow_frame_push(thread));
	fallow_ref_delete(thread, first);
	EXPECT_NE(entry_of(first), entry_of(local_new(3)));
	collect(variant->kind);
	fallow_frame_pop(thread);
	/* Deleted entries are taken once the page of entries at hand is full. */
	again = local_new(4);
	for (size_t i = 0; i < 256 && entry_of(again) != entry_of(first); i++)
		again = local_new(4);
	EXPECT_EQ(entry_of(first), entry_of(again));
	EXPECT_NE(first.word, again.word);
	collect(variant->kind);
	EXPECT_EQ(2, id_at(second));
	EXPECT_EQ(4, id_at(again));
}

struct shadow {
	struct fallow_ref ref;
	size_t id;
	size_t depth;
};

static void shadows_pop(struct shadow *shadows, size_t depth)
{
	fallow_frame_pop(thread);
	for (size_t i = 0; i < MANY; i++) {
		if (shadows[i].depth == depth)
			shadows[i].ref.word = 0;
	}
}

TEST_F(local, random_frames_and_deletions_lose_nothing)
{
	static struct shadow shadows[MANY];
	uint64_t state = 1;
	size_t depth = 0;

	for (size_t step = 1; step <= 30000; step++) {
		struct shadow *shadow = &shadows[pattern_random(&state) % MANY];
		const uint64_t choice = pattern_random(&state) % 200;

		if (shadow->ref.word)
			ASSERT_EQ(shadow->id, id_at(shadow->ref));
		if (choice < 2) {
			ASSERT_EQ(0, fallow_frame_push(thread));
			depth++;
		} else if (choice < 4 && depth) {
			shadows_pop(shadows, depth--);
		} else {
			fallow_ref_delete(thread, shadow->ref);
			*shadow = (struct shadow){ local_new(step), step, depth };
		}
		if (step % 5000 == 0)
			collect(variant->kind);
	}
}

TEST_HARNESS_MAIN
