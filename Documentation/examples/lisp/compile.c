/* SPDX-License-Identifier: MIT */
/* Compiles a form to instructions. Collection is forbidden meanwhile, so raw pointers stay good. */
#include <string.h>

#include "lisp.h"

struct unit {
	const struct unit *outer;
	value parameters; /* symbols, or the bindings of a let */
	value constants;  /* the last first */
	uint32_t constant_count, count, line;
	int depth;
	struct instruction instructions[INSTRUCTIONS_MAX];
};

static _Noreturn void malformed(const struct unit *unit, const char *what)
{
	fail("line %u: %s", unit->line, what);
}

static value first(const struct unit *unit, value list)
{
	if (!is(list, PAIR))
		malformed(unit, "a form lacks one of its parts");
	return AS(pair, list)->car;
}

static value rest(const struct unit *unit, value list)
{
	first(unit, list);
	return AS(pair, list)->cdr;
}

/* @effect is what it does to the number of operands. Returns its position. */
static uint32_t emit(struct unit *unit, enum operation operation, uint32_t argument, int effect)
{
	if (unit->count == INSTRUCTIONS_MAX || (unit->depth += effect) > OPERANDS_MAX)
		malformed(unit, "a function is too large");
	unit->instructions[unit->count] = (struct instruction){ operation, argument, unit->line };
	return unit->count++;
}

static void emit_with(struct unit *unit, enum operation operation, value constant, int effect)
{
	unit->constants = cons(constant, unit->constants);
	emit(unit, operation, unit->constant_count++, effect);
}

static void land(struct unit *unit, uint32_t jump)
{
	unit->instructions[jump].argument = unit->count;
}

static value name_in(const struct unit *unit, value parameter)
{
	const value name = is(parameter, PAIR) ? first(unit, parameter) : parameter;

	if (!is(name, SYMBOL))
		malformed(unit, "a variable's name must be a symbol");
	return name;
}

static void compile_variable(struct unit *unit, value name, bool sets)
{
	uint32_t depth = 0;

	for (const struct unit *scope = unit; scope; scope = scope->outer, depth++) {
		uint32_t slot = 1;

		for (value list = scope->parameters; list; list = rest(unit, list), slot++) {
			if (name_in(unit, first(unit, list)) != name)
				continue;
			emit(unit, sets ? OP_SET_LOCAL : OP_LOCAL, depth * LOCALS_MAX + slot,
			     !sets);
			return;
		}
	}
	emit_with(unit, sets ? OP_SET_GLOBAL : OP_GLOBAL, name, !sets);
}

/* NOLINTBEGIN(misc-no-recursion) */
static void compile_form(struct unit *unit, value form, bool is_tail);

static void compile_sequence(struct unit *unit, value forms, bool is_tail)
{
	for (; rest(unit, forms); forms = rest(unit, forms)) {
		compile_form(unit, first(unit, forms), false);
		emit(unit, OP_POP, 0, -1);
	}
	compile_form(unit, first(unit, forms), is_tail);
}

static struct function *compile_function(const struct unit *outer, value name, value parameters,
					 value body)
{
	struct unit unit = { .outer = outer,
			     .parameters = parameters,
			     .line = outer ? outer->line : 0 };
	struct function *function;
	struct row *constants;
	uint32_t arity = 0;

	for (; parameters; parameters = rest(&unit, parameters)) {
		if (++arity == LOCALS_MAX)
			malformed(&unit, "a function has too many parameters");
	}
	/* The value of a whole file's form is not wanted, and its frame makes a backtrace's last line. */
	compile_sequence(&unit, body, outer);
	emit(&unit, OP_RETURN, 0, 0);

	constants = allocate(ROW, unit.constant_count);
	for (value list = unit.constants; list; list = rest(&unit, list))
		constants->slots[--unit.constant_count] = first(&unit, list);
	function = allocate(FUNCTION, unit.count);
	function->name = name;
	function->constants = (value)constants;
	function->arity = arity;
	memcpy(function->instructions, unit.instructions, unit.count * sizeof(struct instruction));
	return function;
}

static void compile_closure(struct unit *unit, value name, value parameters, value body)
{
	emit_with(unit, OP_CLOSURE, (value)compile_function(unit, name, parameters, body), 1);
}

/* What is called has been compiled. The arguments of a let are in its bindings. */
static void compile_call(struct unit *unit, value arguments, bool is_let, bool is_tail)
{
	uint32_t count = 0;

	for (; arguments; arguments = rest(unit, arguments), count++) {
		const value form = first(unit, arguments);

		compile_form(unit, is_let ? first(unit, rest(unit, form)) : form, false);
	}
	emit(unit, is_tail ? OP_TAIL_CALL : OP_CALL, count, -(int)count);
}

static void compile_if(struct unit *unit, value parts, bool is_tail)
{
	const value otherwise = rest(unit, rest(unit, parts));
	uint32_t past_then, past_else;

	compile_form(unit, first(unit, parts), false);
	past_then = emit(unit, OP_JUMP_UNLESS, 0, -1);
	compile_form(unit, first(unit, rest(unit, parts)), is_tail);
	past_else = emit(unit, OP_JUMP, 0, -1);
	land(unit, past_then);
	compile_form(unit, otherwise ? first(unit, otherwise) : NIL, is_tail);
	land(unit, past_else);
}

static void compile_define(struct unit *unit, value parts)
{
	const value target = first(unit, parts), name = name_in(unit, target);

	if (is(target, PAIR))
		compile_closure(unit, name, rest(unit, target), rest(unit, parts));
	else
		compile_sequence(unit, rest(unit, parts), false);
	emit_with(unit, OP_DEFINE, name, 0);
}

static void compile_list(struct unit *unit, value head, value parts, bool is_tail)
{
	const char *keyword = is(head, SYMBOL) ? text_of(head) : "";

	if (strcmp(keyword, "quote") == 0) {
		emit_with(unit, OP_CONSTANT, first(unit, parts), 1);
	} else if (strcmp(keyword, "if") == 0) {
		compile_if(unit, parts, is_tail);
	} else if (strcmp(keyword, "begin") == 0) {
		compile_sequence(unit, parts, is_tail);
	} else if (strcmp(keyword, "define") == 0) {
		compile_define(unit, parts);
	} else if (strcmp(keyword, "set!") == 0) {
		compile_sequence(unit, rest(unit, parts), false);
		compile_variable(unit, name_in(unit, first(unit, parts)), true);
	} else if (strcmp(keyword, "lambda") == 0) {
		compile_closure(unit, NIL, first(unit, parts), rest(unit, parts));
	} else if (strcmp(keyword, "let") == 0) {
		compile_closure(unit, NIL, first(unit, parts), rest(unit, parts));
		compile_call(unit, first(unit, parts), true, is_tail);
	} else {
		compile_form(unit, head, false);
		compile_call(unit, parts, false, is_tail);
	}
}

static void compile_form(struct unit *unit, value form, bool is_tail)
{
	const uint32_t line = unit->line;

	if (is(form, SYMBOL)) {
		compile_variable(unit, form, false);
	} else if (is(form, PAIR)) {
		unit->line = AS(pair, form)->line ? (uint32_t)AS(pair, form)->line : line;
		compile_list(unit, first(unit, form), rest(unit, form), is_tail);
		unit->line = line;
	} else {
		emit_with(unit, OP_CONSTANT, form, 1);
	}
}
/* NOLINTEND(misc-no-recursion) */

value compile(value form)
{
	struct closure *closure;

	fallow_forbid_collection(lisp->thread);
	lisp->is_compiling = true;
	closure = allocate(CLOSURE, 0);
	closure->function = (value)compile_function(NULL, NIL, NIL, cons(form, NIL));
	lisp->is_compiling = false;
	fallow_allow_collection(lisp->thread);
	return (value)closure;
}
