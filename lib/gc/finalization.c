/* SPDX-License-Identifier: MIT */
/* The queue's entries lie in a row, and the rest of its mapping holds zeros. */
#include "gc/finalization.h"

#include <string.h>

#include "base/kernel/dispose.h"
#include "base/kernel/sys.h"
#include "base/message.h"

#define MAPPING_MIN (64 * KIB)
#define IDLE_SHARE 8

static size_t gc_finalization_capacity(const struct gc_finalization *queue)
{
	return queue->mapping.size / sizeof(struct gc_finalizer);
}

/* Only the entries are copied, so that room which is merely reserved takes no memory. */
bool gc_finalization_reserve(struct gc_finalization *queue, size_t more)
{
	const size_t count = relaxed_load(&queue->count);
	struct span larger = { 0 };

	if (likely(count + more <= gc_finalization_capacity(queue)))
		return true;
	if (sys_resize(&larger,
		       size_max(2 * (count + more) * sizeof(struct gc_finalizer), MAPPING_MIN)))
		return false;
	if (count)
		memcpy(larger.start, queue->mapping.start, count * sizeof(struct gc_finalizer));
	gc_finalization_destroy(queue);
	queue->mapping = larger;
	return true;
}

void gc_finalization_push(struct gc_finalization *queue, struct gc_finalizer finalizer)
{
	const size_t count = relaxed_load(&queue->count);

	ASSERT(count < gc_finalization_capacity(queue));
	*gc_finalization_at(queue, count) = finalizer;
	relaxed_store(&queue->count, count + 1);
}

bool gc_finalization_pop(struct gc_finalization *queue, struct gc_finalizer *finalizer)
{
	const size_t count = relaxed_load(&queue->count);

	if (!count)
		return false;
	*finalizer = *gc_finalization_at(queue, count - 1);
	*gc_finalization_at(queue, count - 1) = (struct gc_finalizer){ 0 };
	relaxed_store(&queue->count, count - 1);
	return true;
}

void gc_finalization_trim(struct gc_finalization *queue, size_t more)
{
	if (queue->mapping.size > MAPPING_MIN &&
	    queue->count + more < gc_finalization_capacity(queue) / IDLE_SHARE)
		sys_resize(&queue->mapping, queue->mapping.size / 2);
}

void gc_finalization_destroy(struct gc_finalization *queue)
{
	if (queue->mapping.size)
		dispose(queue->mapping);
}

void gc_finalization_check(const struct gc_finalization *queue)
{
	REQUIRE(queue->count <= gc_finalization_capacity(queue));
	for (size_t i = 0; i < queue->count; i++)
		REQUIRE(gc_finalization_at(queue, i)->object);
}
