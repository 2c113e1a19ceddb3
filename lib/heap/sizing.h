/* SPDX-License-Identifier: MIT */
/* How large a heap lets itself grow, and which collection comes next. */
#ifndef FALLOW_HEAP_SIZING_H
#define FALLOW_HEAP_SIZING_H

#include "heap/tract.h"

#define SIZING_LIMIT_MIN MIB

void sizing_init(struct fallow_heap *heap);

/* Whether @size more bytes may be handed out, in tracts that the heap has or will take. */
bool sizing_allows_allocation(const struct fallow_heap *heap, enum fallow_space space, size_t size,
			      enum reach reach);

/* Whether the heap may take @size more bytes of tracts for @space, under the @rules of one. */
bool sizing_allows(struct fallow_heap *heap, enum fallow_space space, enum fallow_space rules,
		   size_t size, enum reach reach);

/* Whether the old space's limit leaves no room to promote more young objects. */
bool sizing_old_is_full(const struct fallow_heap *heap);

/* Raises the limits as @size bytes are refused. False if they have been raised already. */
bool sizing_begin_overshoot(struct fallow_heap *heap, size_t size);
void sizing_drop_reserve(struct fallow_heap *heap);

/* For an allocation of @size that has been refused. */
enum fallow_collection sizing_next_collection(struct fallow_heap *heap, size_t size);

/* Bytes in objects outside the nursery, and behind native pointers. */
size_t sizing_occupied(const struct fallow_heap *heap);

/* How many bytes of tracts the heap can use before it would rather collect. */
size_t sizing_comfort(const struct fallow_heap *heap);

struct collection_outcome {
	enum fallow_collection kind;
	uint64_t started_at;
	uint64_t pause;
	size_t occupied_before; /* without young huge objects */
};

void sizing_learn(struct fallow_heap *heap, const struct collection_outcome *outcome);

/* Makes the nursery small again. */
void sizing_rest(struct fallow_heap *heap);

#endif
