/* SPDX-License-Identifier: MIT */
/*
 * A code object is a non-movable object with a flag in its header, and its blob is on a list of the
 * heap's. Dead blobs are freed inside the pause, so that no blob ever leads to a dead object.
 */
#include "heap/spaces/code.h"

#include <errno.h>
#include <stdlib.h>

#include <fallow/jit.h>

#include "base/error.h"
#include "code/machine.h"
#include "code/patch.h"
#include "code/registry.h"
#include "code/scope.h"
#include "heap/objects/class.h"
#include "heap/spaces/block.h"

/* Concurrent cycles may keep dead code until there is twice as much code as a stop last kept, and this much more. */
#define UNPROVEN_FREE (256 * KIB)

/* Returns @code. If a heap's space had no room for it, this asks for a collection to free dead code. */
static struct fallow_code *code_collect_if_full(struct fallow_code_space *space,
						struct fallow_code *code)
{
	if (unlikely(!code) && space->heap && atomic_exchange(&space->was_full, false))
		fallow_request_collection(space->heap, FALLOW_COLLECT_OLD);
	return code;
}

struct fallow_code *fallow_code_reserve(struct fallow_code_scope *scope, size_t size,
					const char *name, struct fallow_error *error)
{
	return code_collect_if_full(scope->space, scope_reserve(scope, size, name, error));
}

struct fallow_code *fallow_code_install(struct fallow_code_space *space, const void *bytes,
					size_t size, const char *name, struct fallow_error *error)
{
	return code_collect_if_full(space, scope_install(space, bytes, size, name, error));
}

void code_destroy(struct heap_code *code)
{
	if (!code)
		return;
	registry_destroy_space(code->space);
	free(code);
}

struct fallow_code_space *fallow_heap_code_space(struct fallow_thread *thread,
						 const struct fallow_code_options *options,
						 struct fallow_error *error)
{
	struct fallow_heap *heap = thread_of(thread)->heap;
	struct heap_code *code = heap->spaces.code, *none = NULL;

	if (code)
		return code->space;
	code = malloc(sizeof(*code));
	if (!code) {
		error_set(error, -ENOMEM, "no memory for a code space's tables");
		return NULL;
	}
	*code = (struct heap_code){ fallow_code_space_create(options, error),
				    LIST_EMPTY_AT(code->blobs), .kept = 0 };
	if (!code->space) {
		free(code);
		return NULL;
	}
	code->space->heap = heap;
	if (!atomic_compare_exchange_strong(&heap->spaces.code, &none, code))
		code_destroy(code);
	return heap->spaces.code->space;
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

	if (heap->spaces.code)
		fallow_code_stats_read(heap->spaces.code->space, &stats);
	return (struct fallow_space_stats){ sizeof(struct fallow_space_stats), stats.limit_bytes,
					    stats.committed_bytes, stats.used_bytes,
					    stats.allocated_bytes };
}

void code_sweep(struct fallow_heap *heap)
{
	struct heap_code *code = heap->spaces.code;

	gc_assert_phase(&heap->collectors.cycle, GC_PHASE_WEAK);
	if (!code)
		return;
	code->kept = 0;
	list_for_each(blob, &code->blobs, struct blob, link) {
		if (block_survivor(heap, blob->public.owner)) {
			code->kept += blob_span(blob).size;
			continue;
		}
		heap->spaces.native_bytes -= blob_span(blob).size;
		list_remove(&blob->link);
		space_lock(code->space);
		scope_free_blob(blob);
		space_unlock(code->space);
	}
	if (!heap->spaces.condemned || !class_any_traces_in_pauses())
		code->proven = code->kept;
}

void code_visit_unproven(const struct fallow_heap *heap, struct fallow_visitor *visitor)
{
	if (!heap->spaces.code || !class_any_traces_in_pauses())
		return;
	list_for_each(blob, &heap->spaces.code->blobs, struct blob, link)
		visitor->strong(visitor, blob->public.owner, NULL);
}

bool code_needs_stop(const struct fallow_heap *heap)
{
	const struct heap_code *code = heap->spaces.code;

	return code && code->kept > 2 * code->proven + UNPROVEN_FREE;
}

static bool code_is_owned(const struct blob *blob)
{
	return blob && atomic_load_explicit(&blob->state, memory_order_acquire) == BLOB_OWNED;
}

/* After a call that is its blob's last instruction, the return address lies just past the end. */
void code_visit_return_address(const struct fallow_heap *heap, struct fallow_visitor *visitor,
			       uintptr_t word)
{
	for (uintptr_t back = 0; back <= 1; back++) {
		const struct blob *blob =
			blobs_find(&heap->spaces.code->space->blobs,
				   (const char *)(machine_plain_address(word) - back));

		if (code_is_owned(blob))
			visitor->strong(visitor, blob->public.owner, NULL);
	}
}

/* A thread's frames may run the code of other heaps too, and those heaps must keep it. */
void fallow_visit_running(struct fallow_visitor *visitor, const void *address)
{
	const struct fallow_heap *shared = visitor->heap->options.shared_heap;

	heap_for_each_referrer(referrer, visitor->heap) {
		if (referrer->spaces.code)
			code_visit_return_address(referrer, visitor, (uintptr_t)address);
		/* The others may come and go meanwhile, and are not being marked. */
		if (visitor->is_beside_program)
			return;
	}
	if (shared && shared->spaces.code)
		code_visit_return_address(shared, visitor, (uintptr_t)address);
}

void code_publish_moves(const struct fallow_heap *heap)
{
	if (heap->spaces.code)
		patch_publish_words(heap->spaces.code->space);
}

void fallow_visit_embedded(struct fallow_visitor *visitor, const struct fallow_code *code,
			   size_t offset)
{
	const fallow_value before = patch_read_word(code, offset);
	const fallow_value after = fallow_visit_value(visitor, before);

	if (after == before)
		return;
	patch_write_word(code, offset, after);
	if (!code_is_in(visitor->heap, blob_of(code)->space))
		patch_publish_words(blob_of(code)->space);
}
