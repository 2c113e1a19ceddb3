/* SPDX-License-Identifier: MIT */
/* Vectors, which grow by moving to a longer row. */
#include "lisp.h"

static size_t below(value index, size_t bound)
{
	if ((size_t)expect_integer(index) >= bound)
		fail("%td is out of range", expect_integer(index));
	return (size_t)expect_integer(index);
}

static struct container *vector_in(const value *argument)
{
	return expect(*argument, VECTOR);
}

static void grow(const value *argument, size_t capacity)
{
	struct row *row = allocate(ROW, capacity);
	struct container *vector = vector_in(argument);

	if (vector->used)
		fallow_copy(lisp->thread, row, row->slots, AS(row, vector->row)->slots,
			    vector->used);
	STORE(vector, row, (value)row);
}

/* (make-vector length filling) */
BUILTIN(make_vector)
{
	const size_t length = below(arguments[0], INTPTR_MAX);
	struct row *row;

	arguments[0] = (value)allocate(VECTOR, 0);
	grow(arguments, length);
	vector_in(arguments)->used = length;
	row = AS(row, vector_in(arguments)->row);
	fallow_fill(lisp->thread, row, row->slots, arguments[1], length);
	return arguments[0];
}

BUILTIN(vector_length)
{
	return integer((intptr_t)vector_in(arguments)->used);
}

BUILTIN(vector_ref)
{
	const struct container *vector = vector_in(arguments);

	return AS(row, vector->row)->slots[below(arguments[1], vector->used)];
}

BUILTIN(vector_set)
{
	const struct container *vector = vector_in(arguments);
	const size_t index = below(arguments[1], vector->used);

	STORE(AS(row, vector->row), slots[index], arguments[2]);
	return NIL;
}

BUILTIN(vector_push)
{
	const size_t used = vector_in(arguments)->used;

	if (used == AS(row, vector_in(arguments)->row)->array.length)
		grow(arguments, 2 * used + 4);
	STORE(AS(row, vector_in(arguments)->row), slots[used], arguments[1]);
	vector_in(arguments)->used++;
	return NIL;
}

/* (vector-copy! to at from start end) */
BUILTIN(vector_copy)
{
	const struct container *to = vector_in(arguments), *from = vector_in(arguments + 2);
	const size_t end = below(arguments[4], from->used + 1),
		     start = below(arguments[3], end + 1);
	const size_t at = below(arguments[1], to->used + 1);

	if (end - start > to->used - at)
		fail("the copy does not fit");
	fallow_copy(lisp->thread, (void *)to->row, AS(row, to->row)->slots + at,
		    AS(row, from->row)->slots + start, end - start);
	return NIL;
}

const struct builtin vector_builtins[] = {
	{ "make-vector", 2, builtin_make_vector },
	{ "vector-length", 1, builtin_vector_length },
	{ "vector-ref", 2, builtin_vector_ref },
	{ "vector-set!", 3, builtin_vector_set },
	{ "vector-push!", 2, builtin_vector_push },
	{ "vector-copy!", 5, builtin_vector_copy },
	{ 0 },
};
