/* SPDX-License-Identifier: MIT */
/* Objects that nothing on the stack points at. */
#include "selftests/refs/support/hidden.h"

#include <string.h>

static NOINLINE struct hidden hidden_make(enum fallow_space space, size_t length)
{
	struct row *row =
		fallow_allocate_in(thread, strong_row, length, space, FALLOW_ALLOCATE_TRY);

	ASSERT_NE(NULL, row);
	row->slots[0] = (fallow_value)cell_new(length);
	return (struct hidden){ watch(row), ~(uintptr_t)row };
}

NOINLINE void hidden_scrub_stack(void)
{
	char below[16 * KIB];

	explicit_bzero(below, sizeof(below));
}

struct hidden hidden_new(enum fallow_space space, size_t length)
{
	const struct hidden hidden = hidden_make(space, length);

	hidden_scrub_stack();
	return hidden;
}

uintptr_t hidden_reveal(struct hidden hidden, uintptr_t offset)
{
	return ~(hidden.complement - offset);
}

void hidden_expect_in_place(struct hidden hidden)
{
	const struct row *row = object_of(hidden.weak);

	ASSERT_EQ(~hidden.complement, row);
	EXPECT_EQ(row->array.length, id_of(row->slots[0]));
}
