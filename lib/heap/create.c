/* SPDX-License-Identifier: MIT */
/* Creates and destroys heaps. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/checkers.h"
#include "base/error.h"
#include "base/settings.h"
#include "base/sized.h"
#include "base/threads/fork.h"
#include "heap/collectors/concurrent.h"
#include "heap/collectors/marking.h"
#include "heap/collectors/runway.h"
#include "heap/collectors/tracers.h"
#include "heap/events.h"
#include "heap/mutators/context.h"
#include "heap/mutators/worlds.h"
#include "heap/roots/dirty.h"
#include "heap/roots/records.h"
#include "heap/spaces/code.h"
#include "heap/spaces/limits.h"
#include "heap/spaces/restored.h"
#include "heap/spaces/sweep.h"
#include "numa/topology.h"
#include "region/purge.h"

/* The bits that no address of an object has set. */
#ifdef __x86_64__
#define TAG_BITS (~ADDRESS_MASK | (uintptr_t)1 << 47)
#else
#define TAG_BITS (~ADDRESS_MASK)
#endif

#define GROWTH_FACTOR_LEAST 1.1
#define GROWTH_FACTOR_MOST 64

static int heap_check_sizes(const struct fallow_heap_options *options, struct fallow_error *error)
{
	const size_t most = options->limit ? options->limit : REGION_SIZE_MAX;
	const double factor = options->growth_factor;

	if (options->limit && (options->limit < LIMITS_LEAST || options->limit > REGION_SIZE_MAX))
		return error_set(error, -EINVAL,
				 "a heap's limit must be from 1 MiB to 64 TiB, not %zu bytes",
				 options->limit);
	if (fpclassify(factor) != FP_ZERO &&
	    !(factor >= GROWTH_FACTOR_LEAST && factor <= GROWTH_FACTOR_MOST))
		return error_set(error, -EINVAL, "growth_factor must be from 1.1 to 64, not %g",
				 factor);
	if (options->soft_limit &&
	    (options->soft_limit < LIMITS_LEAST || options->soft_limit > most))
		return error_set(error, -EINVAL,
				 "soft_limit must be from 1 MiB to the heap's limit, not %zu bytes",
				 options->soft_limit);
	if (options->initial_size > (options->soft_limit ? options->soft_limit : most))
		return error_set(
			error, -EINVAL,
			"an initial_size of %zu bytes is past the heap's limit or soft_limit",
			options->initial_size);
	if (options->nursery_size &&
	    (options->nursery_size < GC_BLOCK_SIZE || options->nursery_size > most))
		return error_set(
			error, -EINVAL,
			"nursery_size must be from 256 KiB to the heap's limit, not %zu bytes",
			options->nursery_size);
	return 0;
}

static int heap_check_options(unsigned int version, const struct fallow_heap_options *options,
			      struct fallow_error *error)
{
	if (version != FALLOW_FAST_PATH_VERSION)
		return error_set(
			error, -EPROTO,
			"the caller's fast paths are of version %u, and this library has version %d",
			version, FALLOW_FAST_PATH_VERSION);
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
	if (options->pause_goal_ns && options->pause_goal_ns < SETTINGS_PAUSE_MIN)
		return error_set(error, -EINVAL, "pause_goal_ns must be 100,000 or more, not %lu",
				 options->pause_goal_ns);
	return heap_check_sizes(options, error);
}

static void heap_free(struct fallow_heap *heap)
{
	events_destroy(heap);
	concurrent_end(heap);
	gc_written_close(&heap->roots.written);
	records_destroy(heap);
	code_destroy(heap->spaces.code);
	restored_destroy(heap);
	block_release_all(heap);
	limits_drop_reserve(heap);
	contexts_destroy(heap);
	ref_globals_destroy(&heap->roots.globals);
	ref_globals_destroy(&heap->roots.weak_globals);
	table_free(&heap->roots.root_ranges);
	table_free(&heap->roots.conservative_ranges);
	table_free(&heap->roots.pins);
	table_free(&heap->roots.holders.old);
	remembered_free(&heap->roots.remembered);
	sweep_destroy(heap);
	vector_free(&heap->roots.dirty_pages);
	tracers_drop(heap);
	block_heap_count--;
	free(heap);
}

static struct fallow_heap *heap_allocate(const struct fallow_heap_options *options)
{
	struct fallow_heap *heap = aligned_alloc(CACHE_LINE, sizeof(*heap));

	if (!heap)
		return NULL;
	*heap = (struct fallow_heap){
		.mutators.threads = LIST_EMPTY_AT(heap->mutators.threads),
		.kind = heap_kind_for(options),
		.tagging = { options->tag_mask, options->tag, ADDRESS_MASK & ~options->tag_mask,
			     options->cleared, options->refers_outside },
		.options = *options,
		.lock = LOCK_INITIALIZER(RANK_SHARED_HEAP),
		.spaces = { .next_salt = 1,
			    .withheld = LIST_EMPTY_AT(heap->spaces.withheld),
			    .spares = LIST_EMPTY_AT(heap->spaces.spares) },
		.roots = { .contexts = LIST_EMPTY_AT(heap->roots.contexts),
			   .written.blocks = &heap->blocks },
	};
	if (gc_blocks_init(&heap->blocks)) {
		free(heap);
		return NULL;
	}
	block_heap_count++;
	heap->spaces.home_node = topology_current_node();
	heap->spaces.cohort = (uintptr_t)heap;
	sweep_init(heap);
	marking_init(&heap->collectors.marking);
	runway_init(&heap->collectors.runway);
	return heap;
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
	/* No checker could follow a marker, or know that it may read what the program is writing. */
	if (checkers.any) {
		options.mark_threads = 1;
		options.pause_goal_ns = FALLOW_NO_PAUSE_GOAL;
	}
	heap = heap_allocate(&options);
	if (!heap) {
		error_set(error, -ENOMEM, "no memory for a heap's tables");
		return NULL;
	}
	if (heap->kind.tracks_writes)
		dirty_arm(heap);
	limits_init(heap);
	if (!worlds_join(heap, error))
		return heap;
	heap_free(heap);
	return NULL;
}

void fallow_heap_destroy(struct fallow_heap *heap)
{
	if (!heap)
		return;
	if (!list_is_empty(&heap->mutators.threads))
		message_abort("fallow_heap_destroy: a thread is still attached");
	fork_notice();
	worlds_leave(heap);
	heap_free(heap);
	purge_poll(CALLER, false);
}
