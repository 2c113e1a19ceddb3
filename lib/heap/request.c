/* SPDX-License-Identifier: MIT */
/* The embedder's ways to ask for a collection. */
#include <errno.h>

#include "base/kernel/clock.h"
#include "heap/buffer.h"
#include "heap/collect.h"
#include "heap/sizing.h"
#include "heap/spares.h"
#include "heap/stop.h"
#include "region/purge.h"
#include "region/reclaim.h"

/* Until a kind of collection has been timed, it is taken to get through this much a microsecond. */
#define ASSUMED_SPEED 500

int fallow_collect(struct fallow_thread *thread, enum fallow_collection kind)
{
	if ((unsigned int)kind >= HEAP_COLLECTION_KINDS)
		return -EINVAL;
	stop_require_allowed(thread_of(thread));
	if (stop_is_forbidden(thread_of(thread)))
		return -EBUSY;
	collect(thread_of(thread), kind, UINT64_MAX);
	if (kind == FALLOW_COLLECT_FULL)
		reclaim_dirty(SIZE_MAX, RECLAIM_ANY_PAGES);
	return 0;
}

void fallow_request_collection(struct fallow_heap *heap, enum fallow_collection kind)
{
	heap_lock(heap);
	heap_for_each_user(user, heap)
		user->requests |= user == heap ?
					  1U << size_min((unsigned int)kind, FALLOW_COLLECT_FULL) :
					  REQUEST_SHARED;
	heap_unlock(heap);
}

static bool request_would_fit(const struct fallow_heap *heap, size_t kind, uint64_t nanoseconds)
{
	const size_t bytes =
		kind == FALLOW_COLLECT_YOUNG ? heap->sizing.spent / 4 : heap->committed;
	const uint64_t last = heap->sizing.last_pause[kind];

	if (kind == FALLOW_COLLECT_YOUNG && !heap_has_young_collections(heap))
		return false;
	return size_max(last, bytes * MICROSECOND / ASSUMED_SPEED / (last ? 4 : 1)) <= nanoseconds;
}

/* The deepest kind that has anything to do and fits, or HEAP_COLLECTION_KINDS. */
static size_t request_choose(const struct fallow_heap *heap, uint64_t nanoseconds)
{
	for (size_t kind = HEAP_COLLECTION_KINDS;
	     kind-- && heap_allocated_bytes(heap) != heap->sizing.allocated_at_last[kind];) {
		if (request_would_fit(heap, kind, nanoseconds))
			return kind;
	}
	return HEAP_COLLECTION_KINDS;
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
	spares_drop(heap);
	heap_unlock(heap);
	if (kind == HEAP_COLLECTION_KINDS || fallow_collect(thread, (enum fallow_collection)kind))
		return could_do_more;
	if (kind == FALLOW_COLLECT_YOUNG)
		spares_drop(heap);
	else if (heap_has_young_collections(heap))
		sizing_rest(heap);
	return kind != FALLOW_COLLECT_FULL;
}

bool fallow_report_idle(struct fallow_thread *thread, uint64_t nanoseconds)
{
	const bool could_do_more = request_use_idle_time(thread, nanoseconds);

	purge_poll(CALLER, true);
	return could_do_more;
}
