/* SPDX-License-Identifier: MIT */
/* What the embedder can ask of a heap's spaces: limits, statistics, sealing and iteration. */
#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/kernel/sys.h"
#include "base/sized.h"
#include "heap/mutators/buffer.h"
#include "heap/mutators/handshakee.h"
#include "heap/mutators/stop.h"
#include "heap/spaces/code.h"
#include "heap/spaces/pointers.h"
#include "heap/spaces/restored.h"
#include "heap/spaces/walk.h"
#include "heap/verify.h"

int fallow_set_space_limit(struct fallow_thread *thread, enum fallow_space space, size_t limit)
{
	if (limit && limit < GC_BLOCK_SIZE)
		return -EINVAL;
	if (space == FALLOW_SPACE_CODE)
		return code_set_limit(thread_of(thread), limit ? limit : SIZE_MAX);
	if ((unsigned int)space >= HEAP_SPACE_COUNT)
		return -EINVAL;
	heap_lock(thread_of(thread)->heap);
	thread_of(thread)->heap->spaces.of[space].limit = limit ? limit : SIZE_MAX;
	heap_unlock(thread_of(thread)->heap);
	return 0;
}

static int query_seal(struct fallow_heap *heap, struct fallow_error *error)
{
	space_forget_holes(&heap->spaces.of[FALLOW_SPACE_READ_ONLY]);
	gc_for_each_block(block, &heap->blocks) {
		int result;

		if (block->space != FALLOW_SPACE_READ_ONLY || block->is_sealed)
			continue;
		result = sys_protect(block->span, PROT_READ);
		if (result)
			return error_set(error, result,
					 "cannot protect the read-only objects at %p: %s",
					 (void *)block->span.start, message_error(result));
		block->is_sealed = true;
	}
	return 0;
}

int fallow_seal_read_only(struct fallow_thread *public, struct fallow_error *error)
{
	struct thread *thread = thread_of(public);
	int result;

	stop_begin(thread);
	result = verify_read_only(thread->heap, error);
	if (!result)
		result = query_seal(thread->heap, error);
	stop_end(thread);
	return result;
}

void fallow_iterate(struct fallow_thread *public, bool (*visit)(void *object, void *data),
		    void *data)
{
	struct thread *thread = thread_of(public);

	stop_begin(thread);
	walk_heap(thread->heap, visit, data);
	stop_end(thread);
}

void *fallow_object_at(struct fallow_thread *public, const void *address)
{
	struct thread *thread = thread_of(public);
	const bool is_stopped = handshake_is_calling() && thread->heap->mutators.is_busy;
	struct fallow_object *object = NULL;
	struct gc_block *block;

	if (fallow_heap_of(address) != thread->heap)
		return NULL;
	thread->held = address;
	if (!is_stopped)
		stop_begin(thread);
	thread->heap->spaces.epoch++;
	block = gc_block_find(&thread->heap->blocks, (uintptr_t)address);
	if (block)
		object = pointers_find_exactly(block, (uintptr_t)address);
	thread->held = object;
	if (!is_stopped)
		stop_end(thread);
	thread->held = NULL;
	return object;
}

int fallow_heap_stats_read(struct fallow_thread *thread, struct fallow_heap_stats *stats)
{
	struct fallow_heap *heap = thread_of(thread)->heap;
	const struct gc_pacer *pacer = &heap->pacer;
	struct fallow_heap_stats found;

	buffer_retire_all(thread_of(thread));
	heap_lock(heap);
	found = (struct fallow_heap_stats){
		.size = sizeof(found),
		.limit_bytes = heap->options.limit ?
				       heap->options.limit + heap->spaces.overshoot.size :
				       SIZE_MAX,
		.committed_bytes = heap->blocks.committed,
		.peak_committed_bytes = heap->blocks.peak,
		.allocated_bytes = spaces_allocated_bytes(&heap->spaces),
		.native_bytes = heap->spaces.native_bytes,
		.nursery_bytes = pacer->budget,
		.moved_bytes = heap->collectors.moved_bytes,
		.young_collections = pacer->collections[FALLOW_COLLECT_YOUNG],
		.old_collections = pacer->collections[FALLOW_COLLECT_OLD],
		.full_collections = pacer->collections[FALLOW_COLLECT_FULL],
		.longest_pause_ns = pacer->longest_pause,
		.concurrent_collections = pacer->concurrent_collections,
		.assist_ns = relaxed_load(&heap->collectors.marking.assist_time),
	};
	memcpy(found.pause_counts, pacer->pause_counts, sizeof(found.pause_counts));
	for (enum fallow_collection kind = 0; kind < GC_COLLECTION_KINDS; kind++)
		found.pause_ns += pacer->total_pause[kind];
	for (enum fallow_space space = 0; space < HEAP_SPACE_COUNT; space++)
		found.used_bytes += heap->spaces.of[space].used;
	heap_unlock(heap);
	return sized_copy_out(stats ? &stats->size : NULL, &found.size);
}

int fallow_space_stats_read(struct fallow_thread *thread, enum fallow_space space,
			    struct fallow_space_stats *stats)
{
	const struct heap_space *account;
	struct fallow_space_stats found;

	if (space == FALLOW_SPACE_CODE || space == FALLOW_SPACE_SNAPSHOT) {
		found = (space == FALLOW_SPACE_CODE ? code_space_stats :
						      restored_stats)(thread_of(thread)->heap);
		return sized_copy_out(stats ? &stats->size : NULL, &found.size);
	}
	if ((unsigned int)space >= HEAP_SPACE_COUNT)
		return -EINVAL;
	buffer_retire_all(thread_of(thread));
	heap_lock(thread_of(thread)->heap);
	account = &thread_of(thread)->heap->spaces.of[space];
	found = (struct fallow_space_stats){ sizeof(found), account->limit, account->committed,
					     account->used, account->allocated };
	heap_unlock(thread_of(thread)->heap);
	return sized_copy_out(stats ? &stats->size : NULL, &found.size);
}
