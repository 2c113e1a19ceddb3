/* SPDX-License-Identifier: MIT */
/* Allocates machine code, and the objects that own it. */
#include <errno.h>
#include <fallow/jit.h>

#include "base/error.h"
#include "code/scope.h"
#include "heap/mutators/allocate.h"
#include "heap/roots/records.h"
#include "heap/spaces/code.h"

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
	struct blob *blob;

	if (!code || !code_is_in(heap, blob_of(code)->space) ||
	    relaxed_load(&blob_of(code)->state) != BLOB_PUBLISHED) {
		error_set(&thread->error, -EINVAL,
			  "a code object needs a published block of its heap's that has no object");
		return NULL;
	}
	object = allocate_code_object(thread, type, length, flags);
	if (!object)
		return NULL;
	blob = blob_of(code);
	code->owner = object;
	/* Pairs with the acquire in code_is_owned(), on a thread that collects another heap. */
	atomic_store_explicit(&blob->state, BLOB_OWNED, memory_order_release);
	heap_lock(heap);
	list_push_back(&heap->spaces.code->blobs, &blob->link);
	heap_unlock(heap);
	records_charge(thread, heap, 0, blob_span(blob).size);
	return object;
}
