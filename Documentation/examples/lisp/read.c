/* SPDX-License-Identifier: MIT */
/* Reads text into lists. What has been read so far is held in handles. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lisp.h"

#define TOKEN_MAX 256
#define NESTING_MAX 100

static char peek(struct reader *reader)
{
	for (;; reader->at++) {
		if (*reader->at == ';')
			reader->at += strcspn(reader->at, "\n");
		if (!isspace((unsigned char)*reader->at))
			return *reader->at;
		reader->line += *reader->at == '\n';
	}
}

static value read_string(struct reader *reader)
{
	const char *start = ++reader->at, *end = strchr(start, '"');

	if (!end)
		fail("line %zu: a string does not end", reader->line);
	while (reader->at <= end)
		reader->line += *reader->at++ == '\n';
	return make_string(start, (size_t)(end - start));
}

static value read_atom(struct reader *reader)
{
	const size_t length = strcspn(reader->at, " \t\r\n\f\v()\";'");
	char token[TOKEN_MAX] = "", *end;
	long number;

	if (length >= sizeof(token))
		fail("line %zu: a name is too long", reader->line);
	memcpy(token, reader->at, length);
	reader->at += length;
	errno = 0;
	number = strtol(token, &end, 10);
	if (*end)
		return strcmp(token, "#t") == 0 ? TRUE : intern(token);
	if (errno || expect_integer(integer(number)) != number)
		fail("line %zu: %s is too large", reader->line, token);
	return integer(number);
}

/* NOLINTBEGIN(misc-no-recursion) */
static value read_value(struct reader *reader, size_t depth);

static value read_list(struct reader *reader, size_t depth)
{
	const struct fallow_scope scope = fallow_scope_open(lisp->thread);
	const struct fallow_ref head = hold(cons(NIL, NIL)), tail = hold(held(head));
	const size_t line = reader->line;
	value list;

	for (reader->at++; peek(reader) != ')';) {
		const value pair = cons(read_value(reader, depth + 1), NIL);

		AS(pair, pair)->line = line;
		STORE(AS(pair, held(tail)), cdr, pair);
		fallow_ref_set(lisp->thread, tail, pair);
	}
	reader->at++;
	list = AS(pair, held(head))->cdr;
	fallow_scope_close(lisp->thread, scope);
	return list;
}

static value read_quotation(struct reader *reader, size_t depth)
{
	const struct fallow_scope scope = fallow_scope_open(lisp->thread);
	const struct fallow_ref quote = hold(intern("quote"));
	value form;

	reader->at++;
	form = cons(read_value(reader, depth + 1), NIL);
	form = cons(held(quote), form);
	fallow_scope_close(lisp->thread, scope);
	return form;
}

static value read_value(struct reader *reader, size_t depth)
{
	if (depth > NESTING_MAX)
		fail("line %zu: lists are nested too deeply", reader->line);
	switch (peek(reader)) {
	case '\0':
		fail("line %zu: the text ends inside a list", reader->line);
	case ')':
		fail("line %zu: a parenthesis closes nothing", reader->line);
	case '(':
		return read_list(reader, depth);
	case '\'':
		return read_quotation(reader, depth);
	case '"':
		return read_string(reader);
	default:
		return read_atom(reader);
	}
}
/* NOLINTEND(misc-no-recursion) */

bool read_form(struct reader *reader, value *form)
{
	if (!peek(reader))
		return false;
	*form = read_value(reader, 0);
	return true;
}
