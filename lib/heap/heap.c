/* SPDX-License-Identifier: MIT */
/* Creates and destroys heaps. */
#include "heap/heap.h"

#include <errno.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/message.h"
#include "base/sized.h"
#include "base/threads/fork.h"
#include "heap/code.h"
#include "heap/context.h"
#include "heap/dirty.h"
#include "heap/events.h"
#include "heap/record.h"
#include "heap/restored.h"
#include "heap/shared.h"
#include "heap/sizing.h"
#include "heap/spares.h"
#include "numa/policy.h"
#include "region/purge.h"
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

static void heap_free(struct fallow_heap *heap)
{
	events_destroy(heap);
	dirty_destroy(heap);
	records_destroy(heap);
	code_destroy(heap);
	restored_destroy(heap);
	heap_for_each_tract(tract, heap) {
		tract_clear_marks(tract);
		tract_release(tract);
	}
	spares_drop(heap);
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
	sampler_start();
	heap = atlas_open() ? NULL : aligned_alloc(CACHE_LINE, sizeof(*heap));
	if (heap)
		*heap = (struct fallow_heap){ .tracer = tracer_create() };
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
	list_init(&heap->threads);
	heap->watch = options.is_shared || options.barrier_free ? 0 : HEADER_WATCHED;
	if (options.barrier_free)
		dirty_arm(heap);
	sizing_init(heap);
	if (!shared_join(heap, error))
		return heap;
	heap_free(heap);
	return NULL;
}

void fallow_heap_destroy(struct fallow_heap *heap)
{
	if (!heap)
		return;
	if (!list_is_empty(&heap->threads))
		message_abort("fallow_heap_destroy: a thread is still attached");
	fork_notice();
	shared_leave(heap);
	heap_free(heap);
	purge_poll(CALLER, false);
}
