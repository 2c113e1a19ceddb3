/* SPDX-License-Identifier: MIT */
/* Creates and destroys heaps, and attaches threads to them. */
#include "heap/heap.h"

#include <errno.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/message.h"
#include "base/sized.h"
#include "heap/buffer.h"
#include "heap/context.h"
#include "heap/record.h"
#include "heap/sizing.h"
#include "numa/policy.h"
#include "uffd/pager.h"

/* The bits that no address of an object has set. */
#ifdef __x86_64__
#define TAG_BITS (~ADDRESS_MASK | (uintptr_t)1 << 47)
#else
#define TAG_BITS (~ADDRESS_MASK)
#endif

static int heap_check_options(unsigned int version, const struct fallow_heap_options *options,
			      struct fallow_error *error)
{
	if (version != FALLOW_FAST_PATH_VERSION)
		return error_set(
			error, -EPROTO,
			"the caller's fast paths are of version %u, and this library has version %d",
			version, FALLOW_FAST_PATH_VERSION);
	if (options->limit &&
	    (options->limit < SIZING_LIMIT_MIN || options->limit > REGION_SIZE_MAX))
		return error_set(error, -EINVAL,
				 "a heap's limit must be from 1 MiB to 64 TiB, not %zu bytes",
				 options->limit);
	if (options->tag_mask & ~TAG_BITS)
		return error_set(error, -EINVAL, "tag_mask %#lx covers bits that hold the address",
				 options->tag_mask);
	if (options->tag & ~options->tag_mask)
		return error_set(error, -EINVAL, "tag %#lx has bits outside tag_mask",
				 options->tag);
	if ((options->cleared & options->tag_mask) == options->tag &&
	    (options->cleared & ADDRESS_MASK & ~options->tag_mask))
		return error_set(error, -EINVAL, "the cleared value %#lx is a reference",
				 options->cleared);
	return 0;
}

struct fallow_heap *fallow_heap_create_versioned(unsigned int version,
						 const struct fallow_heap_options *given,
						 struct fallow_error *error)
{
	struct fallow_heap_options options = { .size = sizeof(options) };
	struct fallow_heap *heap;

	if ((given && sized_copy_in(&options.size, &given->size, "fallow_heap_options", error)) ||
	    heap_check_options(version, &options, error))
		return NULL;
	fork_notice();
	fallow_announce();
	fallow_numa_start();
	heap = atlas_open() ? NULL : calloc(1, sizeof(*heap));
	if (heap)
		heap->tracer = tracer_create();
	if (!heap || !heap->tracer) {
		free(heap);
		error_set(error, -ENOMEM, "no memory for a heap's tables");
		return NULL;
	}
	heap->options = options;
	heap->tagging = (struct tagging){ options.tag_mask, options.tag,
					  ADDRESS_MASK & ~options.tag_mask, options.cleared };
	heap->home_node = topology_current_node();
	heap->next_salt = 1;
	list_init(&heap->tracts);
	list_init(&heap->contexts);
	sizing_init(heap);
	return heap;
}

void fallow_heap_destroy(struct fallow_heap *heap)
{
	if (!heap)
		return;
	if (heap->thread)
		message_abort("fallow_heap_destroy: a thread is still attached");
	fork_notice();
	records_destroy(heap);
	heap_for_each_tract(tract, heap) {
		tract_clear_marks(tract);
		tract_release(tract);
	}
	sizing_drop_reserve(heap);
	contexts_destroy(heap);
	ref_globals_destroy(&heap->globals);
	ref_globals_destroy(&heap->weak_globals);
	table_free(&heap->root_ranges);
	table_free(&heap->pins);
	vector_free(&heap->remembered);
	vector_free(&heap->remembered_slots);
	tracer_destroy(heap->tracer);
	free(heap);
}

struct fallow_thread *fallow_attach(struct fallow_heap *heap, struct fallow_error *error)
{
	struct thread *thread = calloc(1, sizeof(*thread));
	struct thread *none = NULL;

	if (!thread) {
		error_set(error, -ENOMEM, "no memory for a thread");
		return NULL;
	}
	/* Pairs with the store in fallow_detach(), which hands the whole heap over. */
	if (!atomic_compare_exchange_strong(&heap->thread, &none, thread)) {
		error_set(error, -EBUSY, "a thread is attached to this local heap already");
		goto free_thread;
	}
	thread->heap = heap;
	thread->public.poll = (const unsigned int *)&heap->requests;
	thread->public.serial = heap->serial;
	thread->public.keys[FALLOW_REF_GLOBAL] = (uintptr_t)&heap->globals;
	thread->public.keys[FALLOW_REF_WEAK] = (uintptr_t)&heap->weak_globals;
	if (!context_attach(thread, error))
		return &thread->public;
	heap->thread = NULL;
free_thread:
	free(thread);
	return NULL;
}

void fallow_detach(struct fallow_thread *public)
{
	struct thread *thread;

	if (!public)
		return;
	thread = thread_of(public);
	buffer_retire_all(thread);
	context_detach(thread);
	thread->heap->serial = public->serial;
	thread->heap->thread = NULL;
	free(thread);
}

const struct fallow_error *fallow_last_error(const struct fallow_thread *thread)
{
	return &((const struct thread *)thread)->error;
}
