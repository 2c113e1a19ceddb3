/* SPDX-License-Identifier: MIT */
/*
 * References: how native code holds a value across safepoints.
 *
 * Nothing here is a safepoint. Using a reference that has been deleted, has gone out of scope, or
 * belongs to another heap or context aborts with a message that gives its kind and the cause.
 * Where one cannot be made, its word is 0 and fallow_last_error() says why; if that is because its
 * table has reached %FALLOW_REFS_MAX, the message names the classes that fill it.
 */
#ifndef FALLOW_REFS_H
#define FALLOW_REFS_H

#include <fallow/thread.h>

FALLOW_BEGIN

/* A table stops growing once it can hold this many. A heap or context has one for each kind. */
#define FALLOW_REFS_MAX (1 << 24)

#define FALLOW_REF_ENTRY_MASK ((uintptr_t)0xfffffffffff0)
#define FALLOW_REF_SERIAL_STEP ((uintptr_t)1 << 48)

struct fallow_context;

/**
 * enum fallow_ref_kind - How long a reference lasts.
 * @FALLOW_REF_HANDLE: Until the scope around it closes.
 * @FALLOW_REF_LOCAL: Until it is deleted or its frame is popped.
 * @FALLOW_REF_GLOBAL: Until it is deleted. Any thread that attaches to the heap may use it,
 *	and for a shared heap so may those attached to its local ones.
 * @FALLOW_REF_WEAK: Likewise, but it does not keep its object alive.
 */
enum fallow_ref_kind {
	FALLOW_REF_HANDLE,
	FALLOW_REF_LOCAL,
	FALLOW_REF_GLOBAL,
	FALLOW_REF_WEAK,
};

/**
 * struct fallow_ref - A reference of any kind.
 * @word: Its kind in the low two bits, its entry's address, and a serial number in the top 16.
 */
struct fallow_ref {
	uintptr_t word;
};

/**
 * struct fallow_ref_entry - What a reference stands for.
 * @value: The value, which the collector keeps up to date.
 * @check: The reference's word, exclusive-or its owner's key; 0 out of scope, and 1 if deleted.
 */
struct fallow_ref_entry {
	fallow_value value;
	uintptr_t check;
};

/**
 * struct fallow_scope - Where a handle scope began.
 * @top: The thread's @handle_top then.
 * @limit: Its @handle_limit.
 */
struct fallow_scope {
	struct fallow_ref_entry *top;
	struct fallow_ref_entry *limit;
};

/**
 * fallow_decode_slow() - Decode a reference that the inline check did not pass.
 * @thread: The calling thread.
 * @ref: The reference.
 *
 * Return: as fallow_decode().
 */
FALLOW_API fallow_value fallow_decode_slow(struct fallow_thread *thread, struct fallow_ref ref);

/**
 * fallow_decode() - Read a reference of any kind.
 * @thread: The calling thread.
 * @ref: The reference.
 *
 * Return: its value; for a weak one whose object has died, the heap's cleared value.
 */
FALLOW_INLINE fallow_value fallow_decode(struct fallow_thread *thread, struct fallow_ref ref)
{
	const struct fallow_ref_entry *entry =
		(const struct fallow_ref_entry *)(ref.word & FALLOW_REF_ENTRY_MASK);

	if (__builtin_expect(!entry || entry->check != (ref.word ^ thread->keys[ref.word & 3]), 0))
		return fallow_decode_slow(thread, ref);
	return entry->value;
}

/**
 * fallow_ref_kind_of() - Tell a reference's kind.
 * @ref: The reference.
 *
 * Return: the kind.
 */
FALLOW_INLINE enum fallow_ref_kind fallow_ref_kind_of(struct fallow_ref ref)
{
	return (enum fallow_ref_kind)(ref.word & 3);
}

/**
 * fallow_ref_set() - Make a reference of any kind stand for another value.
 * @thread: The calling thread.
 * @ref: The reference.
 * @value: The value.
 */
FALLOW_API void fallow_ref_set(struct fallow_thread *thread, struct fallow_ref ref,
			       fallow_value value);

/**
 * fallow_ref_add_slow() - Make a reference that the inline path cannot.
 * @thread: The calling thread.
 * @kind: Its kind.
 * @value: Its value.
 *
 * Return: as fallow_ref_add().
 */
FALLOW_API struct fallow_ref fallow_ref_add_slow(struct fallow_thread *thread,
						 enum fallow_ref_kind kind, fallow_value value);

/**
 * fallow_ref_add() - Make a reference.
 * @thread: The calling thread.
 * @kind: Its kind.
 * @value: Its value, which need not refer to an object.
 *
 * Return: the reference.
 */
FALLOW_INLINE struct fallow_ref fallow_ref_add(struct fallow_thread *thread,
					       enum fallow_ref_kind kind, fallow_value value)
{
	struct fallow_ref_entry *entry;
	struct fallow_ref ref;

	if (kind == FALLOW_REF_HANDLE &&
	    __builtin_expect(thread->handle_top != thread->handle_limit, 1))
		entry = thread->handle_top++;
	else if (kind == FALLOW_REF_LOCAL &&
		 __builtin_expect(thread->local_top != thread->local_limit, 1))
		entry = thread->local_top++;
	else
		return fallow_ref_add_slow(thread, kind, value);
	thread->serial += FALLOW_REF_SERIAL_STEP;
	ref.word = thread->serial | (uintptr_t)entry | (uintptr_t)kind;
	entry->check = ref.word ^ thread->keys[kind];
	entry->value = value;
	return ref;
}

/**
 * fallow_ref_delete_slow() - End a reference that the inline path cannot.
 * @thread: The calling thread.
 * @ref: The reference.
 */
FALLOW_API void fallow_ref_delete_slow(struct fallow_thread *thread, struct fallow_ref ref);

/**
 * fallow_ref_delete() - End a local, global or weak reference.
 * @thread: The calling thread.
 * @ref: The reference. Nothing is done if its word is 0.
 */
FALLOW_INLINE void fallow_ref_delete(struct fallow_thread *thread, struct fallow_ref ref)
{
	const uintptr_t top = (uintptr_t)thread->local_top;
	struct fallow_ref_entry *entry =
		(struct fallow_ref_entry *)(ref.word & FALLOW_REF_ENTRY_MASK);

	if ((ref.word & 3) != FALLOW_REF_LOCAL || (uintptr_t)entry + sizeof(*entry) != top ||
	    top == (uintptr_t)thread->local_floor ||
	    entry->check != (ref.word ^ thread->keys[FALLOW_REF_LOCAL])) {
		fallow_ref_delete_slow(thread, ref);
		return;
	}
	entry->check = 1;
	thread->local_top = entry;
}

/**
 * fallow_ref_release() - End a global or weak reference from any thread, attached or not.
 * @heap: The heap that it belongs to.
 * @ref: The reference. Nothing is done if its word is 0.
 */
FALLOW_API void fallow_ref_release(struct fallow_heap *heap, struct fallow_ref ref);

/**
 * fallow_handle() - Make a handle in the innermost scope.
 * @thread: The calling thread.
 * @value: Its value.
 *
 * Return: the handle.
 */
FALLOW_INLINE struct fallow_ref fallow_handle(struct fallow_thread *thread, fallow_value value)
{
	return fallow_ref_add(thread, FALLOW_REF_HANDLE, value);
}

/**
 * fallow_scope_open() - Begin a handle scope.
 * @thread: The calling thread.
 *
 * Return: what closes it.
 */
FALLOW_INLINE struct fallow_scope fallow_scope_open(const struct fallow_thread *thread)
{
	struct fallow_scope scope = { thread->handle_top, thread->handle_limit };

	return scope;
}

/**
 * fallow_scope_close_slow() - Close a scope that the inline check did not pass.
 * @thread: The calling thread.
 * @scope: The scope.
 */
FALLOW_API void fallow_scope_close_slow(struct fallow_thread *thread, struct fallow_scope scope);

/**
 * fallow_scope_close() - End a scope's handles, and those of any scope that a longjmp left open.
 * @thread: The calling thread.
 * @scope: The scope. It may be closed again later, as at each turn of a loop.
 */
FALLOW_INLINE void fallow_scope_close(struct fallow_thread *thread, struct fallow_scope scope)
{
	struct fallow_ref_entry *entry = thread->handle_top;

	if (__builtin_expect(scope.limit != thread->handle_limit || scope.top > entry, 0)) {
		fallow_scope_close_slow(thread, scope);
		return;
	}
	while (entry != scope.top)
		(--entry)->check = 0;
	thread->handle_top = entry;
}

/**
 * fallow_frame_push() - Begin a frame of local references. A context starts with one.
 * @thread: The calling thread.
 *
 * Return: 0 or -ENOMEM.
 */
FALLOW_API int fallow_frame_push(struct fallow_thread *thread);

/**
 * fallow_frame_pop() - End the last frame that was pushed, and its local references.
 * @thread: The calling thread.
 */
FALLOW_API void fallow_frame_pop(struct fallow_thread *thread);

/**
 * fallow_context_create() - Make a context, which has a coroutine's handles, frames and stack.
 * @thread: The calling thread.
 * @stack: The lowest address of the coroutine's C stack, for a heap that scans stacks; or NULL.
 * @stack_size: Its size.
 *
 * Return: the context, which is a root until it is destroyed; or NULL if there is no memory.
 */
FALLOW_API struct fallow_context *fallow_context_create(struct fallow_thread *thread, void *stack,
							size_t stack_size);

/**
 * fallow_context_destroy() - Free a context that no thread is in.
 * @thread: The calling thread.
 * @context: The context, or NULL.
 */
FALLOW_API void fallow_context_destroy(struct fallow_thread *thread,
				       struct fallow_context *context);

/**
 * fallow_context_switch() - Enter a context. Call it as the last thing before switching stacks.
 * @thread: The calling thread.
 * @context: The context, or NULL for the thread's own.
 *
 * The caller's frame must stay until the thread is back: do not switch stacks in a tail call.
 *
 * Return: the context that was left, or NULL for the thread's own.
 */
FALLOW_API struct fallow_context *fallow_context_switch(struct fallow_thread *thread,
							struct fallow_context *context);

FALLOW_END

#endif
