/* SPDX-License-Identifier: MIT */
/*
 * Each coroutine has a fiber: a C stack, and a context for its handles. A finalizer frees that once the
 * coroutine is unreachable. A suspended fiber's frames are roots, so one that they refer to stays.
 */
#include <stdlib.h>
#include <ucontext.h>

#include "lisp.h"

#define STACK_SIZE (512 << 10)
#define FRAMES_MAX 300

enum fiber_state {
	FIBER_SUSPENDED,
	FIBER_RUNNING,
	FIBER_RETURNED,
	FIBER_FAILED
};

struct fiber {
	struct stack stack;
	struct frame first; /* holds the function until it is called */
	enum fiber_state state;
	struct fallow_context *context;
	ucontext_t own, resumer;
	char memory[STACK_SIZE];
};

static void call_function(void *fiber)
{
	const value result =
		apply_to(((struct fiber *)fiber)->first.operands[0], &lisp->roots[ROOT_PASSED]);

	lisp->roots[ROOT_PASSED] = result;
}

static void fiber_main(void)
{
	struct fiber *fiber = (struct fiber *)lisp->stack;

	fiber->state = attempt(call_function, fiber) ? FIBER_RETURNED : FIBER_FAILED;
	fiber->stack.frame = NULL;
}

static void fiber_free(struct fiber *fiber)
{
	struct stack *before = &lisp->main_stack;

	while (before->next != &fiber->stack)
		before = before->next;
	before->next = fiber->stack.next;
	fallow_context_destroy(lisp->thread, fiber->context);
	free(fiber);
}

static void finalize(struct fallow_thread *thread, void *object, void *fiber)
{
	/* Another finalizer may have revived and resumed it. Failing this, it is freed with its Lisp. */
	if (((struct fiber *)fiber)->state == FIBER_RUNNING) {
		fallow_finalizer_add(thread, object, finalize, fiber);
		return;
	}
	AS(coroutine, object)->fiber = NULL;
	fiber_free(fiber);
}

void coroutines_free_all(void)
{
	while (lisp->main_stack.next)
		fiber_free((struct fiber *)lisp->main_stack.next);
}

static void fiber_prepare(struct fiber *fiber)
{
	getcontext(&fiber->own);
	fiber->own.uc_stack = (stack_t){ .ss_sp = fiber->memory, .ss_size = STACK_SIZE };
	fiber->own.uc_link = &fiber->resumer;
	makecontext(&fiber->own, fiber_main, 0);
}

/* (coroutine function): the first resume passes its argument. */
BUILTIN(coroutine)
{
	struct coroutine *coroutine = allocate(COROUTINE, 0);
	struct fiber *fiber = calloc(1, sizeof(*fiber));

	if (!fiber)
		fail_for_memory();
	fiber->first.operands[0] = arguments[0];
	fiber->first.top = fiber->first.operands + 1;
	fiber->stack = (struct stack){ &fiber->first, FRAMES_MAX, NULL, lisp->main_stack.next };
	lisp->main_stack.next = &fiber->stack;
	fiber->context = fallow_context_create(lisp->thread, NULL, 0);
	if (!fiber->context || fallow_finalizer_add(lisp->thread, coroutine, finalize, fiber)) {
		fiber_free(fiber);
		fail_for_memory();
	}
	fiber_prepare(fiber);
	coroutine->fiber = fiber;
	return (value)coroutine;
}

static value take(enum root root)
{
	const value v = lisp->roots[root];

	lisp->roots[root] = NIL;
	return v;
}

static struct fiber *fiber_if_suspended(value coroutine)
{
	struct fiber *fiber = ((struct coroutine *)expect(coroutine, COROUTINE))->fiber;

	return fiber && fiber->state == FIBER_SUSPENDED ? fiber : NULL;
}

/* (resume coroutine value): gives what it yields or returns, and raises what it fails with. */
BUILTIN(resume)
{
	struct fiber *fiber = fiber_if_suspended(arguments[0]);
	struct stack *own = lisp->stack;
	struct fallow_context *context;

	if (!fiber)
		fail("the coroutine is not suspended");
	lisp->roots[ROOT_PASSED] = arguments[1];
	fiber->state = FIBER_RUNNING;
	lisp->stack = &fiber->stack;
	context = fallow_context_switch(lisp->thread, fiber->context);
	swapcontext(&fiber->resumer, &fiber->own);
	fallow_context_switch(lisp->thread, context);
	lisp->stack = own;
	if (fiber->state == FIBER_FAILED)
		raise_error(take(ROOT_THROWN));
	return take(ROOT_PASSED);
}

BUILTIN(yield)
{
	struct fiber *fiber = (struct fiber *)lisp->stack;

	if (lisp->stack == &lisp->main_stack)
		fail("only a coroutine can yield");
	lisp->roots[ROOT_PASSED] = arguments[0];
	fiber->state = FIBER_SUSPENDED;
	swapcontext(&fiber->own, &fiber->resumer);
	return take(ROOT_PASSED);
}

BUILTIN(is_suspended)
{
	return truth(fiber_if_suspended(arguments[0]));
}

const struct builtin coroutine_builtins[] = {
	{ "coroutine", 1, builtin_coroutine },
	{ "resume", 2, builtin_resume },
	{ "yield", 1, builtin_yield },
	{ "suspended?", 1, builtin_is_suspended },
	{ 0 },
};
