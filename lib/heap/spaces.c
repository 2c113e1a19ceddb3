/* SPDX-License-Identifier: MIT */
/* What the embedder can ask of a heap's spaces: limits, figures, sealing and iteration. */
#include <errno.h>

#include "base/error.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "base/sized.h"
#include "heap/buffer.h"
#include "heap/code.h"
#include "heap/restored.h"
#include "heap/stop.h"
#include "heap/sweep.h"
#include "heap/verify.h"
#include "heap/walk.h"

int fallow_set_space_limit(struct fallow_thread *thread, enum fallow_space space, size_t limit)
{
	if (limit && limit < TRACT_SIZE)
		return -EINVAL;
	if (space == FALLOW_SPACE_CODE)
		return code_set_limit(thread_of(thread), limit ? limit : SIZE_MAX);
	if ((unsigned int)space >= HEAP_SPACE_COUNT)
		return -EINVAL;
	heap_lock(thread_of(thread)->heap);
	thread_of(thread)->heap->spaces[space].limit = limit ? limit : SIZE_MAX;
	heap_unlock(thread_of(thread)->heap);
	return 0;
}

static int spaces_seal(struct fallow_heap *heap, struct fallow_error *error)
{
	sweep_forget(&heap->spaces[FALLOW_SPACE_READ_ONLY]);
	heap_for_each_tract(tract, heap) {
		int result;

		if (tract->rules != FALLOW_SPACE_READ_ONLY || tract->is_sealed)
			continue;
		result = sys_protect(tract->span, PROT_READ);
		if (result)
			return error_set(error, result,
					 "cannot protect the read-only objects at %p: %s",
					 (void *)tract->span.start, message_error(result));
		tract->is_sealed = true;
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
		result = spaces_seal(thread->heap, error);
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

int fallow_heap_stats_read(struct fallow_thread *thread, struct fallow_heap_stats *stats)
{
	struct fallow_heap *heap = thread_of(thread)->heap;
	struct fallow_heap_stats found;

	buffer_retire_all(thread_of(thread));
	heap_lock(heap);
	found = heap->totals;
	found.size = sizeof(found);
	found.limit_bytes =
		heap->options.limit ? heap->options.limit + heap->sizing.overshoot : SIZE_MAX;
	found.committed_bytes = heap->committed;
	found.allocated_bytes = heap_allocated_bytes(heap);
	found.native_bytes = heap->native_bytes;
	found.nursery_bytes = heap->sizing.nursery;
	for (enum fallow_space space = 0; space < HEAP_SPACE_COUNT; space++)
		found.used_bytes += heap->spaces[space].used;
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
	account = &thread_of(thread)->heap->spaces[space];
	found = (struct fallow_space_stats){ sizeof(found), account->limit, account->committed,
					     account->used, account->allocated };
	heap_unlock(thread_of(thread)->heap);
	return sized_copy_out(stats ? &stats->size : NULL, &found.size);
}
