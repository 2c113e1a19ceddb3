/* SPDX-License-Identifier: MIT */
/* Errors unwind by longjmp, and carry a backtrace that is resolved only if it is printed. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "lisp.h"

#define TRACE_DEPTH 16

struct handler {
	jmp_buf jump;
	struct handler *outer;
};

static value backtrace(struct fallow_backtrace *preallocated)
{
	struct fallow_backtrace_builder builder;

	fallow_backtrace_begin(&builder, lisp->thread, preallocated, TRACE_DEPTH);
	for (const struct frame *frame = lisp->stack->frame; frame; frame = frame->caller) {
		if (frame->function &&
		    !fallow_backtrace_push(&builder, 0, frame->position,
					   AS(function, frame->function)->version, frame->function))
			break;
	}
	return (value)fallow_backtrace_end(&builder);
}

static value make_error(const char *text, bool for_later)
{
	const struct fallow_scope scope = fallow_scope_open(lisp->thread);
	const struct fallow_ref message = hold(make_string(text, strlen(text)));
	const struct fallow_ref trace =
		hold(for_later ? (value)fallow_backtrace_preallocate(lisp->thread, TRACE_DEPTH) :
				 backtrace(NULL));
	struct error *error = allocate(ERROR, 0);

	error->message = held(message);
	error->trace = held(trace);
	fallow_scope_close(lisp->thread, scope);
	return (value)error;
}

void errors_prepare(void)
{
	lisp->roots[ROOT_NO_MEMORY] = make_error("out of memory", true);
}

void raise_error(value error)
{
	if (lisp->is_compiling)
		fallow_allow_collection(lisp->thread);
	lisp->is_compiling = false;
	lisp->roots[ROOT_THROWN] = error;
	longjmp(lisp->stack->handler->jump, 1);
}

void fail(const char *format, ...)
{
	char text[400];
	va_list values;

	va_start(values, format);
	vsnprintf(text, sizeof(text), format, values);
	va_end(values);
	raise_error(make_error(text, false));
}

void fail_for_memory(void)
{
	const struct error *error = AS(error, lisp->roots[ROOT_NO_MEMORY]);

	if (error && error->trace)
		backtrace((struct fallow_backtrace *)error->trace);
	raise_error((value)error);
}

bool attempt(void (*body)(void *data), void *data)
{
	const struct fallow_scope scope = fallow_scope_open(lisp->thread);
	struct stack *const stack = lisp->stack;
	const struct stack before = *stack;
	struct handler handler = { .outer = stack->handler };
	volatile bool finished = false;

	stack->handler = &handler;
	if (!setjmp(handler.jump)) {
		body(data);
		finished = true;
	}
	stack->handler = handler.outer;
	stack->frame = before.frame;
	stack->room = before.room;
	fallow_scope_close(lisp->thread, scope);
	return finished;
}

static const char *frame_name(const struct fallow_backtrace_frame *frame, void *data UNUSED)
{
	const value name = AS(function, frame->owner)->name;

	return name ? text_of(name) : "(anonymous)";
}

static size_t frame_version(const struct fallow_backtrace_frame *frame, void *data UNUSED)
{
	const value name = AS(function, frame->owner)->name;

	return name ? AS(symbol, name)->version : 0;
}

static size_t frame_line(const struct fallow_backtrace_frame *frame, void *data UNUSED)
{
	return AS(function, frame->owner)->instructions[frame->position].line;
}

void print_error(FILE *file, value v)
{
	const struct fallow_backtrace_resolver resolver = { sizeof(resolver), NULL, frame_name,
							    frame_version, frame_line };
	const struct error *error = AS(error, v);

	fprintf(file, "error: %s\n", error ? text_of(error->message) : "out of memory");
	if (error && error->trace)
		fallow_backtrace_print((const struct fallow_backtrace *)error->trace, &resolver,
				       file);
}

BUILTIN(error)
{
	fail("%s", ((struct string *)expect(arguments[0], STRING))->bytes);
}

static void call_first(void *arguments)
{
	value *thunk = arguments;
	const value result = apply_to(*thunk, NULL);

	*thunk = result;
}

/* (try thunk handler) */
BUILTIN(try)
{
	value error;

	if (attempt(call_first, arguments))
		return arguments[0];
	error = lisp->roots[ROOT_THROWN];
	lisp->roots[ROOT_THROWN] = NIL;
	return apply_to(arguments[1], &error);
}

BUILTIN(error_message)
{
	return ((struct error *)expect(arguments[0], ERROR))->message;
}

BUILTIN(print_error)
{
	print_error(stdout, (value)expect(arguments[0], ERROR));
	return NIL;
}

const struct builtin error_builtins[] = {
	{ "error", 1, builtin_error },
	{ "try", 2, builtin_try },
	{ "error-message", 1, builtin_error_message },
	{ "print-error", 1, builtin_print_error },
	{ 0 },
};
