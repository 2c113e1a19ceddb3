/* SPDX-License-Identifier: MIT */
/* Contexts: the handles, local references and C stack of a thread or of a coroutine. */
#include "heap/mutators/context.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/checkers.h"
#include "base/error.h"
#include "base/kernel/inject.h"
#include "base/message.h"

static void context_init(struct fallow_context *context, struct fallow_heap *heap,
			 struct span stack)
{
	*context = (struct fallow_context){ .heap = heap, .stack = stack };
	heap_lock(heap);
	list_push_back(&heap->roots.contexts, &context->link);
	heap_unlock(heap);
}

static void context_finish(struct fallow_context *context)
{
	heap_lock(context->heap);
	list_remove(&context->link);
	heap_unlock(context->heap);
	ref_stack_destroy(&context->handles);
	ref_locals_destroy(&context->locals);
}

static void context_enter(struct thread *thread, struct fallow_context *context)
{
	thread->context = context;
	context->is_current = true;
	context->has_run = REF_EXTENTS_WRITTEN;
	thread->public.keys[FALLOW_REF_HANDLE] = (uintptr_t)&context->handles;
	thread->public.keys[FALLOW_REF_LOCAL] = (uintptr_t)&context->locals.stack;
	context_publish(thread);
}

NOINLINE UNCHECKED void context_save_frames(struct fallow_context *context, char *caller)
{
	const uintptr_t *word = __builtin_dwarf_cfa();
	size_t count = 0;

	context->fake_stack = checkers_fake_stack();

	if (!span_contains(context->stack, caller))
		message_abort("the thread is not on its context's stack; a coroutine needs its own "
			      "context, and fallow_context_switch()");
	for (; word < (uintptr_t *)caller && count < CONTEXT_SAVED_WORDS; word++)
		context->registers[count++] = *word;
	REQUIRE(word == (uintptr_t *)caller);
	while (count < CONTEXT_SAVED_WORDS)
		context->registers[count++] = 0;
	context->stack_pointer = caller;
}

static int context_find_stack(struct span *stack)
{
	pthread_attr_t attributes;
	int error = pthread_getattr_np(pthread_self(), &attributes);

	if (error)
		return -error;
	pthread_attr_getstack(&attributes, (void **)&stack->start, &stack->size);
	pthread_attr_destroy(&attributes);
	return 0;
}

int context_attach(struct thread *thread, struct fallow_error *error)
{
	struct span stack = { 0 };
	int result = thread->heap->options.scan_stacks ? context_find_stack(&stack) : 0;

	if (result)
		return error_set(error, result, "cannot find the thread's stack: %s",
				 message_error(result));
	context_init(&thread->own_context, thread->heap, stack);
	context_enter(thread, &thread->own_context);
	return 0;
}

void context_detach(struct thread *thread)
{
	context_take(thread)->is_current = false;
	context_finish(&thread->own_context);
}

void contexts_destroy(struct fallow_heap *heap)
{
	heap_for_each_context(context, heap) {
		context_finish(context);
		free(context);
	}
}

struct fallow_context *fallow_context_create(struct fallow_thread *thread, void *stack,
					     size_t stack_size)
{
	struct fallow_context *context =
		inject_failure(INJECT_MALLOC) ? NULL : malloc(sizeof(*context));

	if (context)
		context_init(context, thread_of(thread)->heap,
			     (struct span){ stack, stack ? stack_size : 0 });
	else
		error_set(&thread_of(thread)->error, -ENOMEM, "no memory for a context");
	return context;
}

static void context_require_idle(const struct thread *thread, const struct fallow_context *context,
				 const char *function)
{
	if (context->heap != thread->heap)
		message_abort("%s: the context belongs to another heap", function);
	if (context->is_current)
		message_abort("%s: a thread is in the context", function);
}

void fallow_context_destroy(struct fallow_thread *thread, struct fallow_context *context)
{
	if (!context)
		return;
	context_require_idle(thread_of(thread), context, __func__);
	context_finish(context);
	free(context);
}

struct fallow_context *fallow_context_switch(struct fallow_thread *public,
					     struct fallow_context *context)
{
	struct thread *thread = thread_of(public);
	struct fallow_context *left = thread->context;

	CONTEXT_SAVE_STACK(left);
	context_take(thread);
	left->is_current = false;
	if (!context)
		context = &thread->own_context;
	context_require_idle(thread, context, __func__);
	context_enter(thread, context);
	return left == &thread->own_context ? NULL : left;
}
