/* SPDX-License-Identifier: MIT */
/* Prints values. Nothing here allocates, so raw pointers are good throughout. */
#include <inttypes.h>

#include "lisp.h"

#define NESTING_MAX 100

/* NOLINTBEGIN(misc-no-recursion) */
static void print_nested(FILE *file, value v, bool quoted, size_t depth);

static void print_list(FILE *file, value list, bool quoted, size_t depth)
{
	for (int before = '('; is(list, PAIR); list = AS(pair, list)->cdr, before = ' ') {
		fputc(before, file);
		print_nested(file, AS(pair, list)->car, quoted, depth);
	}
	if (list) {
		fputs(" . ", file);
		print_nested(file, list, quoted, depth);
	}
	fputc(')', file);
}

static void print_vector(FILE *file, const struct container *vector, bool quoted, size_t depth)
{
	fputc('[', file);
	for (size_t i = 0; i < vector->used; i++) {
		fputs(i ? " " : "", file);
		print_nested(file, AS(row, vector->row)->slots[i], quoted, depth);
	}
	fputc(']', file);
}

static void print_nested(FILE *file, value v, bool quoted, size_t depth)
{
	if (v & 1)
		fprintf(file, "%" PRIdPTR, expect_integer(v));
	else if (!is_object(v))
		fputs(v ? "#t" : "()", file);
	else if (is(v, STRING) || is(v, SYMBOL))
		fprintf(file, quoted && is(v, STRING) ? "\"%s\"" : "%s", text_of(v));
	else if (depth > NESTING_MAX)
		fputs("...", file);
	else if (is(v, PAIR))
		print_list(file, v, quoted, depth + 1);
	else if (is(v, VECTOR))
		print_vector(file, AS(container, v), quoted, depth + 1);
	else
		fprintf(file, "#<%s>", fallow_class_name(fallow_class_of((void *)v)));
}
/* NOLINTEND(misc-no-recursion) */

void print(FILE *file, value v, bool quoted)
{
	print_nested(file, v, quoted, 0);
}
