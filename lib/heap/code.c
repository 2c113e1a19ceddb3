/* SPDX-License-Identifier: MIT */
/*
 * Code objects. Each is a non-movable object with a flag in its header, and its block is on a list of
 * the heap's. Dead blocks are freed inside the pause, so that no block ever leads to a dead object.
 */
#include "heap/code.h"

#include <errno.h>
#include <stdlib.h>

#include <fallow/jit.h>

#include "base/error.h"
#include "base/message.h"
#include "code/machine.h"
#include "code/patch.h"
#include "code/scope.h"
#include "heap/allocate.h"
#include "heap/record.h"

struct heap_code {
	struct space_keeper keeper;
	struct fallow_heap *heap;
	struct fallow_code_space *space;
	struct list blocks;
};

static void code_refused(struct space_keeper *keeper)
{
	fallow_request_collection(container_of(keeper, struct heap_code, keeper)->heap,
				  FALLOW_COLLECT_OLD);
}

static void code_free(struct heap_code *code)
{
	if (!code)
		return;
	space_destroy(code->space);
	free(code);
}

struct fallow_code_space *fallow_heap_code_space(struct fallow_thread *thread,
						 const struct fallow_code_options *options,
						 struct fallow_error *error)
{
	struct fallow_heap *heap = thread_of(thread)->heap;
	struct heap_code *code = heap->code, *none = NULL;

	if (code)
		return code->space;
	code = malloc(sizeof(*code));
	if (!code) {
		error_set(error, -ENOMEM, "no memory for a code space's tables");
		return NULL;
	}
	*code = (struct heap_code){ { code_refused },
				    heap,
				    fallow_code_space_create(options, error),
				    LIST_EMPTY_AT(code->blocks) };
	if (!code->space) {
		free(code);
		return NULL;
	}
	code->space->keeper = &code->keeper;
	if (!atomic_compare_exchange_strong(&heap->code, &none, code))
		code_free(code);
	return heap->code->space;
}

void code_destroy(struct fallow_heap *heap)
{
	code_free(heap->code);
}

int code_set_limit(struct thread *thread, size_t limit)
{
	struct fallow_code_space *space =
		fallow_heap_code_space(&thread->public, NULL, &thread->error);

	if (!space)
		return -thread->error.code;
	space_set_limit(space, limit);
	return 0;
}

struct fallow_space_stats code_space_stats(const struct fallow_heap *heap)
{
	struct fallow_code_stats stats = { .size = sizeof(stats), .limit_bytes = SIZE_MAX };

	if (heap->code)
		fallow_code_stats_read(heap->code->space, &stats);
	return (struct fallow_space_stats){ sizeof(struct fallow_space_stats), stats.limit_bytes,
					    stats.committed_bytes, stats.used_bytes,
					    stats.allocated_bytes };
}

static bool code_is_in(const struct fallow_heap *heap, const struct fallow_code_space *space)
{
	return heap->code && heap->code->space == space;
}

struct fallow_code *fallow_reserve_code(struct fallow_thread *public,
					struct fallow_code_scope *scope, size_t size,
					const char *name)
{
	struct thread *thread = thread_of(public);
	struct fallow_code *code;
	struct fallow_error error;

	if (!code_is_in(thread->heap, scope->space)) {
		error_set(&thread->error, -EINVAL, "the scope is not in this heap's code space");
		return NULL;
	}
	code = fallow_code_reserve(scope, size, name, &error);
	if (!code && error.code == ENOMEM && !fallow_collect(public, FALLOW_COLLECT_OLD))
		code = fallow_code_reserve(scope, size, name, &error);
	if (!code)
		thread->error = error;
	return code;
}

void *fallow_allocate_code(struct fallow_thread *public, const struct fallow_class *type,
			   size_t length, struct fallow_code *code, unsigned int flags)
{
	struct thread *thread = thread_of(public);
	struct fallow_heap *heap = thread->heap;
	struct fallow_object *object;
	struct block *block;

	if (!code || !code_is_in(heap, block_of(code)->space) ||
	    relaxed_load(&block_of(code)->state) != BLOCK_PUBLISHED) {
		error_set(&thread->error, -EINVAL,
			  "a code object needs a published block of its heap's that has no object");
		return NULL;
	}
	object = allocate_code_object(thread, type, length, flags);
	if (!object)
		return NULL;
	block = block_of(code);
	code->owner = object;
	/* Pairs with the acquire in code_is_owned(), on a thread that collects another heap. */
	atomic_store_explicit(&block->state, BLOCK_OWNED, memory_order_release);
	heap_lock(heap);
	list_push_back(&heap->code->blocks, &block->link);
	heap_unlock(heap);
	records_charge(thread, heap, 0, block_span(block).size);
	return object;
}

void code_sweep(struct fallow_heap *heap)
{
	struct heap_code *code = heap->code;

	if (!code)
		return;
	for (struct list *link = code->blocks.next; link != &code->blocks;) {
		struct block *block = block_of_link(link);

		link = link->next;
		if (trace_survivor(block->public.owner))
			continue;
		heap->native_bytes -= block_span(block).size;
		list_remove(&block->link);
		space_lock(code->space);
		space_release(block);
		space_unlock(code->space);
	}
}

static bool code_is_owned(const struct block *block)
{
	return block && atomic_load_explicit(&block->state, memory_order_acquire) == BLOCK_OWNED;
}

/* After a call that is its block's last instruction, the return address lies just past the end. */
void code_visit_return_address(const struct fallow_heap *heap, struct fallow_visitor *visitor,
			       uintptr_t word)
{
	for (uintptr_t back = 0; back <= 1; back++) {
		const struct block *block =
			blocks_find(&heap->code->space->blocks,
				    (const char *)(machine_plain_address(word) - back));

		if (code_is_owned(block))
			visitor->strong(visitor, block->public.owner, NULL);
	}
}

/* A thread's frames may run the code of other heaps too, which is theirs to keep. */
void fallow_visit_running(struct fallow_visitor *visitor, const void *address)
{
	const struct fallow_heap *shared = visitor->heap->options.shared_heap;

	heap_for_each_user(user, visitor->heap) {
		if (user->code)
			code_visit_return_address(user, visitor, (uintptr_t)address);
	}
	if (shared && shared->code)
		code_visit_return_address(shared, visitor, (uintptr_t)address);
}

void code_publish_moves(const struct fallow_heap *heap)
{
	if (heap->code)
		patch_publish_words(heap->code->space);
}

void fallow_visit_embedded(struct fallow_visitor *visitor, const struct fallow_code *code,
			   size_t offset)
{
	const fallow_value before = patch_read_word(code, offset);
	const fallow_value after = fallow_visit_value(visitor, before);

	if (after == before)
		return;
	patch_write_word(code, offset, after);
	if (!code_is_in(visitor->heap, block_of(code)->space))
		patch_publish_words(block_of(code)->space);
}
