/* SPDX-License-Identifier: MIT */
/* Calls, and the interpreter. Whatever allocates reads its objects again from the frame afterwards. */
#include "lisp.h"

#define CALLS_BEFORE_COMPILING 20

static value constant(const struct frame *frame, uint32_t index)
{
	return AS(row, AS(function, frame->function)->constants)->slots[index];
}

static struct row *environment_of(const struct frame *frame, uint32_t local)
{
	struct row *environment = AS(row, frame->environment);

	for (uint32_t depth = local / LOCALS_MAX; depth; depth--)
		environment = AS(row, environment->slots[0]);
	return environment;
}

static struct symbol *bound(value name)
{
	if (AS(symbol, name)->global == UNBOUND)
		fail("%s is not defined", text_of(name));
	return AS(symbol, name);
}

static void define(struct symbol *symbol, value v)
{
	symbol->version++;
	if (is(v, CLOSURE) && AS(function, AS(closure, v)->function)->name == (value)symbol)
		AS(function, AS(closure, v)->function)->version = symbol->version;
	STORE(symbol, global, v);
}

/* Makes @frame, which may hold @call, that of the closure there. */
static void enter(struct frame *frame, const value *call, size_t count)
{
	const struct closure *closure = expect(call[0], CLOSURE);
	struct row *environment;

	if (AS(function, closure->function)->arity != count)
		fail("expected %u arguments, not %zu", AS(function, closure->function)->arity,
		     count);
	fallow_safepoint(lisp->thread);
	if (lisp->is_interrupted) {
		lisp->is_interrupted = false;
		fail("interrupted");
	}
	environment = allocate(ROW, count + 1);
	closure = AS(closure, call[0]);
	environment->slots[0] = closure->environment;
	for (size_t i = 1; i <= count; i++)
		environment->slots[i] = call[i];
	frame->function = closure->function;
	frame->environment = (value)environment;
	frame->top = frame->operands;
	frame->position = 0;
}

/* NOLINTBEGIN(misc-no-recursion) */
static bool step_call(struct frame *frame, uint32_t count, bool is_tail)
{
	value *call = frame->top - count - 1, result;

	if (is_tail && !is(call[0], PRIMITIVE)) {
		enter(frame, call, count);
		return true;
	}
	result = apply(call, count);
	frame->top = call;
	*frame->top++ = result;
	return false;
}

bool step(struct frame *frame, enum operation operation, uint32_t argument)
{
	struct closure *closure;

	switch (operation) {
	case OP_CONSTANT:
		*frame->top++ = constant(frame, argument);
		return false;
	case OP_LOCAL:
		*frame->top++ = environment_of(frame, argument)->slots[argument % LOCALS_MAX];
		return false;
	case OP_GLOBAL:
		bound(constant(frame, argument));
		*frame->top++ = AS(symbol, constant(frame, argument))->global;
		return false;
	case OP_SET_LOCAL:
		STORE(environment_of(frame, argument), slots[argument % LOCALS_MAX],
		      frame->top[-1]);
		return false;
	case OP_SET_GLOBAL:
		STORE(bound(constant(frame, argument)), global, frame->top[-1]);
		return false;
	case OP_DEFINE:
		define(AS(symbol, constant(frame, argument)), frame->top[-1]);
		return false;
	case OP_CLOSURE:
		closure = allocate(CLOSURE, 0);
		closure->function = constant(frame, argument);
		closure->environment = frame->environment;
		*frame->top++ = (value)closure;
		return false;
	default:
		return step_call(frame, argument, operation == OP_TAIL_CALL);
	}
}

/* Like compiled code, it returns true after a tail call and false with the result on top. */
static bool interpret(struct frame *frame)
{
	for (uint32_t next = 0;;) {
		const struct instruction now = AS(function, frame->function)->instructions[next];

		frame->position = next++;
		if (now.operation == OP_RETURN)
			return false;
		if (now.operation == OP_POP)
			frame->top--;
		else if (now.operation == OP_JUMP || now.operation == OP_JUMP_UNLESS)
			next = now.operation == OP_JUMP_UNLESS && *--frame->top ? next :
										  now.argument;
		else if (step(frame, (enum operation)now.operation, now.argument))
			return true;
	}
}

static bool execute(struct frame *frame)
{
	const struct code *code = AS(code, AS(function, frame->function)->code);

	if (!code && !lisp->options.interprets &&
	    ++AS(function, frame->function)->calls == CALLS_BEFORE_COMPILING) {
		jit_compile(frame);
		code = AS(code, AS(function, frame->function)->code);
	}
	frame->machine_code = code ? code->block->start : NULL;
	return code ? ((bool (*)(struct frame *))(uintptr_t)frame->machine_code)(frame) :
		      interpret(frame);
}

value apply(value *call, size_t count)
{
	struct stack *stack = lisp->stack;
	struct frame frame;

	if (is(call[0], PRIMITIVE)) {
		const struct builtin *builtin = AS(primitive, call[0])->builtin;

		if (builtin->arity >= 0 && (size_t)builtin->arity != count)
			fail("%s expects %d arguments, not %zu", builtin->name, builtin->arity,
			     count);
		return builtin->run(call + 1, count);
	}
	if (!stack->room)
		fail("calls are nested too deeply");
	enter(&frame, call, count);
	frame.machine_code = NULL;
	frame.caller = stack->frame;
	stack->frame = &frame;
	stack->room--;
	while (execute(&frame))
		continue;
	stack->room++;
	stack->frame = frame.caller;
	return frame.top[-1];
}

/* A frame with no function holds the call as roots. */
value apply_to(value callee, const value *argument)
{
	struct stack *stack = lisp->stack;
	struct frame frame = { .caller = stack->frame,
			       .operands = { callee, argument ? *argument : NIL } };
	value result;

	frame.top = frame.operands + 2;
	stack->frame = &frame;
	result = apply(frame.operands, argument != NULL);
	stack->frame = frame.caller;
	return result; /* NOLINT(clang-analyzer-core.StackAddressEscape): it is no address */
}
/* NOLINTEND(misc-no-recursion) */
