/* SPDX-License-Identifier: MIT */
/* Describes the objects to Fallow, and makes the simple ones. */
#include <string.h>

#include "lisp.h"

#define SLOT FALLOW_SLOT

struct fallow_class *classes[KINDS];

static const struct fallow_class_options layouts[KINDS] = {
	[PAIR] = { .name = "pair",
		   .fixed_size = sizeof(struct pair),
		   .fixed.strong = SLOT(struct pair, car) | SLOT(struct pair, cdr) },
	[STRING] = { .name = "string", .fixed_size = sizeof(struct string), .element_size = 1 },
	[SYMBOL] = { .name = "symbol",
		     .fixed_size = sizeof(struct symbol),
		     .fixed.strong = SLOT(struct symbol, name) | SLOT(struct symbol, global) |
				     SLOT(struct symbol, next) },
	[ROW] = { .name = "row",
		  .fixed_size = sizeof(struct row),
		  .element_size = sizeof(value),
		  .element.strong = 1 },
	[VECTOR] = { .name = "vector",
		     .fixed_size = sizeof(struct container),
		     .fixed.strong = SLOT(struct container, row) },
	[ENTRIES] = { .name = "entries",
		      .fixed_size = sizeof(struct row),
		      .element_size = 2 * sizeof(value),
		      .element.ephemerons = 1 },
	[TABLE] = { .name = "table",
		    .fixed_size = sizeof(struct container),
		    .fixed.strong = SLOT(struct container, row) },
	[FUNCTION] = { .name = "function",
		       .fixed_size = sizeof(struct function),
		       .fixed.strong = SLOT(struct function, name) |
				       SLOT(struct function, constants) |
				       SLOT(struct function, code),
		       .element_size = sizeof(struct instruction) },
	[CLOSURE] = { .name = "closure",
		      .fixed_size = sizeof(struct closure),
		      .fixed.strong =
			      SLOT(struct closure, function) | SLOT(struct closure, environment) },
	[PRIMITIVE] = { .name = "primitive", .fixed_size = sizeof(struct primitive) },
	/* No snapshot knows a fiber's address, so saving a coroutine is an error and not a stray pointer. */
	[COROUTINE] = { .name = "coroutine",
			.fixed_size = sizeof(struct coroutine),
			.fixed.natives = SLOT(struct coroutine, fiber) },
	[ERROR] = { .name = "error",
		    .fixed_size = sizeof(struct error),
		    .fixed.strong = SLOT(struct error, message) | SLOT(struct error, trace) },
	[CODE] = { .name = "code",
		   .fixed_size = sizeof(struct code),
		   .element_size = sizeof(uint32_t),
		   .trace = jit_trace,
		   /* Its references are set before the next safepoint, and never change. */
		   .traces_concurrently = true },
};

bool classes_create(struct fallow_error *error)
{
	for (size_t kind = 0; kind < KINDS; kind++) {
		struct fallow_class_options options = layouts[kind];

		options.size = sizeof(options);
		options.id = kind + 1; /* so that a snapshot can be mapped in place */
		if (!(classes[kind] = fallow_class_create(&options, error)))
			return false;
	}
	return true;
}

void *allocate(enum kind kind, size_t length)
{
	void *object = classes[kind]->element_size ?
			       fallow_allocate_array(lisp->thread, classes[kind], length) :
			       fallow_allocate(lisp->thread, classes[kind]);

	if (!object)
		fail_for_memory();
	return object;
}

struct fallow_ref hold(value v)
{
	const struct fallow_ref ref = fallow_handle(lisp->thread, v);

	if (!ref.word)
		fail_for_memory();
	return ref;
}

value held(struct fallow_ref ref)
{
	return fallow_decode(lisp->thread, ref);
}

value cons(value car, value cdr)
{
	const struct fallow_scope scope = fallow_scope_open(lisp->thread);
	const struct fallow_ref first = hold(car), rest = hold(cdr);
	struct pair *pair = allocate(PAIR, 0);

	pair->car = held(first);
	pair->cdr = held(rest);
	fallow_scope_close(lisp->thread, scope);
	return (value)pair;
}

/* @bytes must not be in the heap. */
value make_string(const char *bytes, size_t length)
{
	struct string *string = allocate(STRING, length + 1);

	memcpy(string->bytes, bytes, length);
	return (value)string;
}

value intern(const char *name)
{
	struct row *buckets = AS(row, lisp->roots[ROOT_SYMBOLS]);
	const struct fallow_scope scope = fallow_scope_open(lisp->thread);
	struct fallow_ref text;
	struct symbol *symbol;
	size_t bucket = 0;

	for (const char *at = name; *at; at++)
		bucket = (bucket * 31 + (unsigned char)*at) % buckets->array.length;
	for (value known = buckets->slots[bucket]; known; known = AS(symbol, known)->next) {
		if (strcmp(text_of(known), name) == 0)
			return known;
	}
	text = hold(make_string(name, strlen(name)));
	symbol = allocate(SYMBOL, 0);
	buckets = AS(row, lisp->roots[ROOT_SYMBOLS]);
	symbol->name = held(text);
	symbol->global = UNBOUND;
	symbol->next = buckets->slots[bucket];
	STORE(buckets, slots[bucket], (value)symbol);
	fallow_scope_close(lisp->thread, scope);
	return (value)symbol;
}

const char *text_of(value v)
{
	return AS(string, is(v, SYMBOL) ? AS(symbol, v)->name : v)->bytes;
}

void *expect(value v, enum kind kind)
{
	if (!is(v, kind))
		fail("expected a %s", layouts[kind].name);
	return (void *)v;
}

intptr_t expect_integer(value v)
{
	if (!(v & 1))
		fail("expected an integer");
	return (intptr_t)v >> 1;
}
