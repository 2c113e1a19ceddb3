/* SPDX-License-Identifier: MIT */
/* Tells the checker where a heap's objects are. */
#include "heap/spaces/poison.h"

#include "base/checkers.h"
#include "heap/spaces/walk.h"

/* To the byte, unless a hash follows. */
static struct span poison_bytes_of(struct fallow_object *object)
{
	const uintptr_t header = object_header(object);
	const struct class *class = header_class(header);

	if (!class->public.element_size || (header & HEADER_HASH_STORED))
		return (struct span){ (char *)object, object_size(object, header) };
	return span_between((char *)object,
			    (char *)object_element(object, class, object_length(object)));
}

void poison_lift(const struct fallow_heap *heap)
{
	gc_for_each_block(block, &heap->blocks)
		checkers_allow(block->span);
}

void poison_apply(const struct fallow_heap *heap)
{
	gc_for_each_block(block, &heap->blocks) {
		char *unused = block->span.start;

		walk_for_each(object, walk_all(block)) {
			checkers_forbid(span_between(unused, (char *)object));
			unused = span_end(poison_bytes_of(object));
		}
		checkers_forbid(span_between(unused, span_end(block->span)));
	}
}

void poison_around(struct span room, struct fallow_object *object)
{
	checkers_forbid(span_between(room.start, (char *)object));
	checkers_forbid(span_between(span_end(poison_bytes_of(object)), span_end(room)));
}
