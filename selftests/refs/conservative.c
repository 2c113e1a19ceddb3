/* SPDX-License-Identifier: MIT */
/* With scan_stacks, whatever the C stack points into stays alive and where it is. */
#include "selftests/harness/pattern.h"
#include "selftests/refs/support/hidden.h"

#define HUGE_LENGTH (MIB / sizeof(fallow_value))

FIXTURE_COLLECTIONS(stack, true);

static void expect_kept_by(uintptr_t offset, enum fallow_space space, size_t length,
			   enum fallow_collection kind)
{
	const struct hidden hidden = hidden_new(space, length);
	volatile uintptr_t word = hidden_reveal(hidden, offset);

	collect(kind);
	collect(kind);
	hidden_expect_in_place(hidden);
	EXPECT_EQ(hidden_reveal(hidden, offset), word);
}

static size_t last_byte(size_t length)
{
	return sizeof(struct row) + length * sizeof(fallow_value) - 1;
}

TEST_F(stack, pointer_to_the_start_pins_an_object_in_any_space)
{
	for (enum fallow_space space = 0; space <= FALLOW_SPACE_NON_MOVABLE; space++)
		expect_kept_by(0, space, 4, variant->kind);
}

TEST_F(stack, pointer_to_the_last_byte_pins_an_object_of_any_size)
{
	const size_t lengths[] = { 1, 100, 10000, HUGE_LENGTH };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		const size_t length = lengths[i];

		expect_kept_by(last_byte(length), FALLOW_SPACE_YOUNG, length, variant->kind);
		expect_kept_by(last_byte(length), FALLOW_SPACE_OLD, length, variant->kind);
	}
}

TEST_F(stack, tagged_pointer_pins_an_object)
{
	expect_kept_by(TAGS, FALLOW_SPACE_YOUNG, 4, variant->kind);
	expect_kept_by(TAGS, FALLOW_SPACE_YOUNG, HUGE_LENGTH, variant->kind);
}

TEST_F(stack, pointers_in_registers_pin_their_objects)
{
	static struct hidden hidden[5];
	uintptr_t a, b, c, d, e;

	/* Each in a region of its own, since a neighbour's pin would hold it still. */
	for (size_t i = 0; i < ARRAY_SIZE(hidden); i++)
		hidden[i] = hidden_new(FALLOW_SPACE_YOUNG, 20000);
	a = hidden_reveal(hidden[0], 0);
	b = hidden_reveal(hidden[1], 0);
	c = hidden_reveal(hidden[2], 0);
	d = hidden_reveal(hidden[3], 0);
	e = hidden_reveal(hidden[4], 0);
	hidden_scrub_stack();
	__asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e));
	fallow_collect(thread, variant->kind);
	__asm__ volatile("" : : "r"(a), "r"(b), "r"(c), "r"(d), "r"(e));
	for (size_t i = 0; i < ARRAY_SIZE(hidden); i++)
		hidden_expect_in_place(hidden[i]);
}

/* A stale word may keep any one object, so this asks only that nearly all of them die. */
TEST_F(stack, neighbours_of_a_pinned_object_still_die)
{
	static struct hidden hidden[200];
	volatile uintptr_t word;
	size_t dead = 0;

	for (size_t i = 0; i < ARRAY_SIZE(hidden); i++)
		hidden[i] = hidden_new(FALLOW_SPACE_YOUNG, 4);
	word = hidden_reveal(hidden[100], 8);
	collect(variant->kind);
	for (size_t i = 0; i < ARRAY_SIZE(hidden); i++)
		dead += has_died(hidden[i].weak);
	EXPECT_GE(dead, 190);
	hidden_expect_in_place(hidden[100]);
	EXPECT_NE(0, word);
}

TEST_F(stack, junk_words_do_no_harm)
{
	volatile uintptr_t junk[1024] = { UINTPTR_MAX, 1, (uintptr_t)heap, (uintptr_t)cell_class };
	struct fallow_ref kept[8];
	uint64_t state = 1;

	for (size_t round = 0; round < ARRAY_SIZE(kept); round++) {
		const uintptr_t near[] = { (uintptr_t)cell_new(0),
					   (uintptr_t)cell_in(FALLOW_SPACE_OLD, 0),
					   (uintptr_t)cell_in(FALLOW_SPACE_READ_ONLY, 0),
					   (uintptr_t)row_new(strong_row, HUGE_LENGTH + 1) + MIB,
					   pattern_random(&state) };

		/* Words from earlier rounds stay, and point at what has since been freed. */
		for (size_t i = 4 + round; i < ARRAY_SIZE(junk); i += ARRAY_SIZE(kept)) {
			const size_t reach = (size_t)16 << pattern_random(&state) % 18;

			junk[i] = near[i % ARRAY_SIZE(near)] + pattern_random(&state) % reach -
				  reach / 2;
		}
		kept[round] = hold(cell_new(round));
		collect(variant->kind);
		fallow_verify(thread);
	}
	for (size_t round = 0; round < ARRAY_SIZE(kept); round++)
		EXPECT_EQ(round, id_at(kept[round]));
}

TEST_F(stack, list_is_built_with_no_reference_at_all)
{
	struct cell *head = NULL;
	size_t count = 0;

	for (size_t i = 0; i < 100; i++) {
		struct cell *cell = fallow_allocate(thread, cell_class);

		ASSERT_NE(NULL, cell);
		cell->id = i;
		cell->strong = (fallow_value)head;
		head = cell;
	}
	collect(variant->kind);
	for (; head; head = (struct cell *)head->strong)
		ASSERT_EQ(100 - ++count, head->id);
	EXPECT_EQ(100, count);
}

FIXTURE_COLLECTIONS(precise, false);

TEST_F(precise, stack_keeps_nothing_unless_it_is_scanned)
{
	const struct hidden hidden = hidden_new(FALLOW_SPACE_YOUNG, 4);
	volatile uintptr_t word = hidden_reveal(hidden, 0);

	collect(variant->kind);
	EXPECT_TRUE(has_died(hidden.weak));
	EXPECT_NE(0, word);
}

TEST_HARNESS_MAIN
