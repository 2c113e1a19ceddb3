/* SPDX-License-Identifier: MIT */
/* The public face of lib/refs: finds a thread's table for each kind of reference. */
#include <errno.h>
#include <stdio.h>

#include "base/error.h"
#include "base/message.h"
#include "heap/mutators/context.h"

#define CLASSES_NAMED 4

struct class_counts {
	const struct tagging *tagging;
	struct table classes;
};

static struct ref_globals *references_globals(struct fallow_heap *heap, enum fallow_ref_kind kind)
{
	return kind == FALLOW_REF_WEAK ? &heap->roots.weak_globals : &heap->roots.globals;
}

static void references_count(fallow_value *slot, void *data)
{
	struct class_counts *counts = data;
	const struct fallow_object *object = value_object(counts->tagging, *slot);
	struct table_entry *entry =
		object ? table_add(&counts->classes, (uintptr_t)object_class(object)) : NULL;

	if (entry)
		entry->value++;
}

static void references_name_classes(const struct table *classes, char *text, size_t capacity)
{
	size_t length = 0;

	for (size_t named = 0; named < size_min(CLASSES_NAMED, classes->count) && length < capacity;
	     named++) {
		struct table_entry *most = table_next(classes, 0);

		table_for_each(entry, classes)
			most = entry->value > most->value ? entry : most;
		length += (size_t)snprintf(text + length, capacity - length, "%s %zu %.32s",
					   named ? "," : ":", most->value,
					   ((const struct class *)most->key)->name);
		most->value = 0;
	}
}

static COLD struct fallow_ref references_fail(struct thread *thread, enum fallow_ref_kind kind)
{
	struct class_counts counts = { .tagging = &thread->heap->tagging };
	struct ref_globals *globals = references_globals(thread->heap, kind);
	const struct ref_stack *stack = kind == FALLOW_REF_HANDLE ? &thread->context->handles :
								    &thread->context->locals.stack;
	char classes[200] = "";

	if (!ref_segments_are_at_limit(kind < FALLOW_REF_GLOBAL ? ref_stack_segment(stack->now) :
								  globals->last)) {
		error_set(&thread->error, -ENOMEM, "no memory for another %s", ref_kind_name(kind));
		return (struct fallow_ref){ 0 };
	}
	if (kind < FALLOW_REF_GLOBAL)
		ref_stack_visit(stack, references_count, &counts);
	else
		ref_globals_visit(globals, REF_EXTENT_ALL, references_count, &counts);
	references_name_classes(&counts.classes, classes, sizeof(classes));
	table_free(&counts.classes);
	error_set(&thread->error, -ENOSPC, "the table of %ss is full%s", ref_kind_name(kind),
		  classes);
	return (struct fallow_ref){ 0 };
}

static ALWAYS_INLINE struct fallow_ref references_fill(struct thread *thread,
						       enum fallow_ref_kind kind,
						       struct fallow_ref_entry *entry,
						       fallow_value value)
{
	struct fallow_ref ref;

	if (unlikely(!entry))
		return references_fail(thread, kind);
	thread->public.serial += FALLOW_REF_SERIAL_STEP;
	ref.word = thread->public.serial | (uintptr_t)entry | kind;
	entry->value = value;
	entry->check = ref.word ^ thread->public.keys[kind];
	return ref;
}

static NOINLINE struct fallow_ref
references_add_slowly(struct thread *thread, enum fallow_ref_kind kind, fallow_value value)
{
	struct fallow_ref_entry *entry;

	if (kind == FALLOW_REF_HANDLE) {
		entry = ref_stack_push(&context_take(thread)->handles);
		context_publish(thread);
	} else if (kind == FALLOW_REF_LOCAL) {
		entry = ref_locals_take(&context_take(thread)->locals);
		context_publish(thread);
	} else if (kind == FALLOW_REF_GLOBAL || kind == FALLOW_REF_WEAK) {
		struct fallow_ref ref;

		heap_lock(thread->heap);
		ref = references_fill(thread, kind,
				      ref_globals_take(references_globals(thread->heap, kind)),
				      value);
		heap_unlock(thread->heap);
		return ref;
	} else {
		message_abort("fallow_ref_add: there is no kind of reference number %d", kind);
	}
	return references_fill(thread, kind, entry, value);
}

struct fallow_ref fallow_ref_add_slow(struct fallow_thread *public, enum fallow_ref_kind kind,
				      fallow_value value)
{
	struct thread *thread = thread_of(public);
	struct ref_globals *globals = references_globals(thread->heap, kind);

	if ((kind == FALLOW_REF_GLOBAL || kind == FALLOW_REF_WEAK) &&
	    !thread->heap->kind.has_many_threads && globals->free)
		return references_fill(thread, kind, ref_globals_take(globals), value);
	return references_add_slowly(thread, kind, value);
}

static ALWAYS_INLINE struct fallow_ref_entry *references_check(const struct thread *thread,
							       struct fallow_ref ref)
{
	const uintptr_t key = thread->public.keys[fallow_ref_kind_of(ref)];
	struct fallow_heap *shared = thread->heap->options.shared_heap;

	if (likely(ref_is_valid(ref, key)))
		return ref_entry(ref);
	if (!ref_entry(ref))
		message_abort("a reference that was never made has been used%s%s",
			      thread->error.code ? "; the last error was: " : "",
			      thread->error.message);
	if (shared && fallow_ref_kind_of(ref) >= FALLOW_REF_GLOBAL) {
		const uintptr_t shared_key =
			(uintptr_t)references_globals(shared, fallow_ref_kind_of(ref));

		if (ref_is_valid(ref, shared_key))
			return ref_entry(ref);
		if (ref_segment_of(ref_entry(ref))->key == shared_key)
			ref_abort(ref, shared_key);
	}
	ref_abort(ref, key);
}

fallow_value fallow_decode_slow(struct fallow_thread *thread, struct fallow_ref ref)
{
	return references_check(thread_of(thread), ref)->value;
}

void fallow_ref_set(struct fallow_thread *thread, struct fallow_ref ref, fallow_value value)
{
	struct fallow_ref_entry *entry = references_check(thread_of(thread), ref);

	entry->value = value;
	ref_globals_note_write(entry);
}

static ALWAYS_INLINE void references_delete_global(struct fallow_heap *heap,
						   enum fallow_ref_kind kind,
						   struct fallow_ref_entry *entry)
{
	if (unlikely(ref_segment_of(entry)->key != (uintptr_t)references_globals(heap, kind)))
		heap = heap->options.shared_heap;
	heap_lock(heap);
	ref_globals_put(references_globals(heap, kind), entry);
	heap_unlock(heap);
}

void fallow_ref_delete_slow(struct fallow_thread *public, struct fallow_ref ref)
{
	const enum fallow_ref_kind kind = fallow_ref_kind_of(ref);
	struct thread *thread = thread_of(public);
	struct fallow_ref_entry *entry;

	if (!ref.word)
		return;
	entry = references_check(thread, ref);
	if (kind == FALLOW_REF_LOCAL)
		ref_locals_put(&thread->context->locals, entry);
	else if (kind != FALLOW_REF_HANDLE)
		references_delete_global(thread->heap, kind, entry);
	else
		message_abort("handle %#lx cannot be deleted: it ends with its scope", ref.word);
}

void fallow_ref_release(struct fallow_heap *heap, struct fallow_ref ref)
{
	const enum fallow_ref_kind kind = fallow_ref_kind_of(ref);

	if (!ref.word)
		return;
	if (kind < FALLOW_REF_GLOBAL)
		message_abort("%s %#lx cannot be released: only its own thread may end it",
			      ref_kind_name(kind), ref.word);
	ref_globals_release(references_globals(heap, kind), ref);
}

void fallow_scope_close_slow(struct fallow_thread *thread, struct fallow_scope scope)
{
	if (!ref_stack_unwind(&context_take(thread_of(thread))->handles, scope))
		message_abort(
			"a handle scope was closed after the scope around it, or in another context");
	context_publish(thread_of(thread));
}

int fallow_frame_push(struct fallow_thread *thread)
{
	if (!ref_locals_push_frame(&context_take(thread_of(thread))->locals))
		return -ENOMEM;
	context_publish(thread_of(thread));
	return 0;
}

void fallow_frame_pop(struct fallow_thread *thread)
{
	if (!ref_locals_pop_frame(&context_take(thread_of(thread))->locals))
		message_abort("fallow_frame_pop: no frame has been pushed");
	context_publish(thread_of(thread));
}
