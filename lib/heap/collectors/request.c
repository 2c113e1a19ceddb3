/* SPDX-License-Identifier: MIT */
/* Collections that the embedder asks for: at once, or in idle time. */
#include <errno.h>

#include "heap/collectors/assist.h"
#include "heap/collectors/collect.h"
#include "heap/collectors/schedule.h"
#include "heap/mutators/buffer.h"
#include "heap/mutators/handshakee.h"
#include "heap/mutators/stop.h"
#include "heap/spaces/block.h"
#include "region/purge.h"
#include "region/reclaim.h"

/* Until a kind of collection has been timed, it is taken to get through this much a microsecond. */
#define ASSUMED_SPEED 500

int fallow_collect(struct fallow_thread *thread, enum fallow_collection kind)
{
	if ((unsigned int)kind >= GC_COLLECTION_KINDS)
		return -EINVAL;
	stop_require_allowed(thread_of(thread));
	if (stop_is_forbidden(thread_of(thread)))
		return -EBUSY;
	handshakee_poll(thread_of(thread));
	collect(thread_of(thread), kind, UINT64_MAX);
	if (kind == FALLOW_COLLECT_FULL)
		reclaim_dirty(SIZE_MAX, RECLAIM_ANY_PAGES);
	return 0;
}

static bool request_would_fit(const struct fallow_heap *heap, size_t kind, uint64_t nanoseconds)
{
	const size_t bytes =
		kind == FALLOW_COLLECT_YOUNG ? heap->pacer.spent / 4 : heap->blocks.committed;
	const uint64_t last = heap->pacer.last_pause[kind];

	if (kind == FALLOW_COLLECT_YOUNG && !heap_has_young_collections(heap))
		return false;
	return size_max(last, bytes * MICROSECOND / ASSUMED_SPEED / (last ? 4 : 1)) <= nanoseconds;
}

/* The deepest kind that has anything to do and fits, or GC_COLLECTION_KINDS. */
static size_t request_choose(const struct fallow_heap *heap, uint64_t nanoseconds)
{
	for (size_t kind = GC_COLLECTION_KINDS;
	     kind-- &&
	     spaces_allocated_bytes(&heap->spaces) != heap->collectors.allocated_at_last[kind];) {
		if (request_would_fit(heap, kind, nanoseconds))
			return kind;
	}
	return GC_COLLECTION_KINDS;
}

static bool request_use_idle_time(struct fallow_thread *thread, uint64_t nanoseconds)
{
	struct fallow_heap *heap = thread_of(thread)->heap;
	bool could_do_more;
	size_t kind;

	buffer_retire_all(thread_of(thread));
	heap_lock(heap);
	kind = request_choose(heap, nanoseconds);
	could_do_more = request_choose(heap, UINT64_MAX) == FALLOW_COLLECT_FULL;
	block_drop_spares(heap);
	heap_unlock(heap);
	if (kind == GC_COLLECTION_KINDS || fallow_collect(thread, (enum fallow_collection)kind))
		return could_do_more;
	heap_lock(heap);
	if (kind == FALLOW_COLLECT_YOUNG)
		block_drop_spares(heap);
	else if (schedule_has_nursery(heap))
		gc_pacer_reset_nursery(&heap->pacer);
	heap_unlock(heap);
	return kind != FALLOW_COLLECT_FULL;
}

/* Works on a concurrent cycle for as long as there is one, and time for its pauses. */
static void request_assist(struct fallow_thread *thread, uint64_t deadline)
{
	struct fallow_heap *heap = thread_of(thread)->heap;
	const uint64_t last = size_excess(deadline, heap->pacer.goals.pause);

	while (heap->collectors.phase != FALLOW_PHASE_IDLE && assist_until(heap, deadline) &&
	       clock_now() < last && !fallow_collect(thread, FALLOW_COLLECT_YOUNG))
		continue;
}

bool fallow_report_idle(struct fallow_thread *thread, uint64_t nanoseconds)
{
	const uint64_t now = clock_now(), deadline = now + size_min(nanoseconds, NEVER - now);
	const bool could_do_more = request_use_idle_time(thread, nanoseconds);

	request_assist(thread, deadline);
	purge_poll(CALLER, true);
	return could_do_more || thread_of(thread)->heap->collectors.phase != FALLOW_PHASE_IDLE;
}
