/* SPDX-License-Identifier: MIT */
/* How large a heap and its spaces may grow. */
#ifndef FALLOW_HEAP_SPACES_LIMITS_H
#define FALLOW_HEAP_SPACES_LIMITS_H

#include "heap/heap.h"

#define LIMITS_LEAST MIB
#define LIMITS_HEADROOM_MIN (8 * MIB)

void limits_init(struct fallow_heap *heap);
void limits_drop_reserve(struct fallow_heap *heap);

/* How many bytes of blocks the heap can use before it would rather collect. */
size_t limits_soft(const struct fallow_heap *heap);

/* Whether @size more bytes may be handed out, in blocks that the heap has or will take. */
bool limits_allow_allocation(const struct fallow_heap *heap, enum fallow_space space, size_t size,
			     enum urgency urgency);

/* Whether the heap may take a block of @size for objects of @space, which counts towards @account. */
bool limits_allow_block(struct fallow_heap *heap, enum fallow_space space,
			enum fallow_space account, size_t size, enum urgency urgency);

/* Whether the old space would pass its limit if it took @more bytes. */
bool limits_old_is_over(const struct fallow_heap *heap, size_t more);

/* Whether the old space's limit leaves no room to promote more young objects. */
bool limits_old_is_full(const struct fallow_heap *heap);

/* Raises the limits as @size bytes are refused. False if they have been raised already. */
bool limits_begin_overshoot(struct fallow_heap *heap, size_t size);

/* After a collection: lowers them again, if the error is over. */
void limits_end_overshoot(struct fallow_heap *heap);

#endif
