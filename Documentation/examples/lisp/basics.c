/* SPDX-License-Identifier: MIT */
/* Primitives for numbers, lists and strings, and for the collector. */
#include <stdlib.h>
#include <string.h>

#include "lisp.h"

static value checked(bool overflowed, intptr_t number)
{
	if (overflowed || expect_integer(integer(number)) != number)
		fail("an integer has overflowed");
	return integer(number);
}

BUILTIN(add)
{
	value sum = integer(0);

	for (size_t i = 0; i < count; i++)
		sum = checked(false, expect_integer(sum) + expect_integer(arguments[i]));
	return sum;
}

BUILTIN(subtract)
{
	return checked(false, expect_integer(arguments[0]) - expect_integer(arguments[1]));
}

BUILTIN(multiply)
{
	intptr_t product;
	const bool overflowed = __builtin_mul_overflow(expect_integer(arguments[0]),
						       expect_integer(arguments[1]), &product);

	return checked(overflowed, product);
}

BUILTIN(quotient)
{
	const intptr_t divisor = expect_integer(arguments[1]);

	if (!divisor)
		fail("division by zero");
	return checked(false, expect_integer(arguments[0]) / divisor);
}

BUILTIN(less)
{
	return truth(expect_integer(arguments[0]) < expect_integer(arguments[1]));
}

BUILTIN(same)
{
	return truth(arguments[0] == arguments[1]);
}

BUILTIN(cons)
{
	return cons(arguments[0], arguments[1]);
}

BUILTIN(car)
{
	return ((struct pair *)expect(arguments[0], PAIR))->car;
}

BUILTIN(cdr)
{
	return ((struct pair *)expect(arguments[0], PAIR))->cdr;
}

BUILTIN(list)
{
	value list = NIL;

	while (count--)
		list = cons(arguments[count], list);
	return list;
}

static size_t length_of(value string)
{
	return ((struct string *)expect(string, STRING))->array.length - 1;
}

BUILTIN(string_length)
{
	return integer((intptr_t)length_of(arguments[0]));
}

BUILTIN(string_append)
{
	const size_t first = length_of(arguments[0]), second = length_of(arguments[1]);
	struct string *string = allocate(STRING, first + second + 1);

	memcpy(string->bytes, text_of(arguments[0]), first);
	memcpy(string->bytes + first, text_of(arguments[1]), second);
	return (value)string;
}

BUILTIN(number_to_string)
{
	char text[24];

	return make_string(
		text, (size_t)snprintf(text, sizeof(text), "%td", expect_integer(arguments[0])));
}

BUILTIN(print)
{
	for (size_t i = 0; i < count; i++) {
		fputs(i ? " " : "", stdout);
		print(stdout, arguments[i], false);
	}
	putchar('\n');
	return NIL;
}

BUILTIN(collect)
{
	fallow_collect(lisp->shared, FALLOW_COLLECT_FULL);
	fallow_collect(lisp->thread, FALLOW_COLLECT_FULL);
	fallow_finalizers_run(lisp->thread);
	return NIL;
}

BUILTIN(discard_code)
{
	jit_discard_all();
	return NIL;
}

static void finalize(struct fallow_thread *thread, void *object, void *data)
{
	const struct fallow_ref ref = { (uintptr_t)data };
	const value function = held(ref), argument = (value)object;

	fallow_ref_delete(thread, ref);
	apply_to(function, &argument);
}

/* (on-death object function) */
BUILTIN(on_death)
{
	struct fallow_ref function;

	if (!is_object(arguments[0]) || fallow_heap_of((void *)arguments[0]) != lisp->heap)
		fail("only this thread's objects can have finalizers");
	function = fallow_ref_add(lisp->thread, FALLOW_REF_GLOBAL, arguments[1]);
	if (function.word && !fallow_finalizer_add(lisp->thread, (void *)arguments[0], finalize,
						   (void *)function.word))
		return arguments[0];
	fallow_ref_delete(lisp->thread, function);
	fail_for_memory();
}

const struct builtin basic_builtins[] = {
	{ "+", -1, builtin_add },
	{ "-", 2, builtin_subtract },
	{ "*", 2, builtin_multiply },
	{ "quotient", 2, builtin_quotient },
	{ "<", 2, builtin_less },
	{ "=", 2, builtin_same },
	{ "cons", 2, builtin_cons },
	{ "car", 1, builtin_car },
	{ "cdr", 1, builtin_cdr },
	{ "list", -1, builtin_list },
	{ "string-length", 1, builtin_string_length },
	{ "string-append", 2, builtin_string_append },
	{ "number->string", 1, builtin_number_to_string },
	{ "print", -1, builtin_print },
	{ "collect", 0, builtin_collect },
	{ "discard-code", 0, builtin_discard_code },
	{ "on-death", 2, builtin_on_death },
	{ 0 },
};
