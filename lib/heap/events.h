/* SPDX-License-Identifier: MIT */
/* Tells a heap's listeners what happens in it. */
#ifndef FALLOW_HEAP_EVENTS_H
#define FALLOW_HEAP_EVENTS_H

#include <fallow/events.h>
#include <stdlib.h>

#include "heap/heap.h"

struct listener {
	struct fallow_listener calls;
	const struct fallow_listener *name;
	struct listener *next;
};

#define events_tell(heap, event, ...)                                                           \
	do {                                                                                    \
		for (const struct listener *each = (heap)->listeners.first; unlikely(each);     \
		     each = each->next) {                                                       \
			if (each->calls.event)                                                  \
				each->calls.event(__VA_ARGS__ __VA_OPT__(, ) each->calls.data); \
		}                                                                               \
	} while (0)

static inline void events_destroy(struct fallow_heap *heap)
{
	while (heap->listeners.first) {
		struct listener *listener = heap->listeners.first;

		heap->listeners.first = listener->next;
		free(listener);
	}
}

#endif
