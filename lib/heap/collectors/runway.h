/* SPDX-License-Identifier: MIT */
/*
 * Paces concurrent cycles. A cycle's runway is how much may be promoted while it marks. The cycle begins when the
 * free room is down to the runway that the background needs. If marking falls behind the use of the runway, the
 * threads that allocate make up for it.
 */
#ifndef FALLOW_HEAP_COLLECTORS_RUNWAY_H
#define FALLOW_HEAP_COLLECTORS_RUNWAY_H

#include "heap/heap.h"

void runway_init(struct runway *runway);

/* Whether the heap's next old collection is to be a concurrent one. */
bool runway_is_needed(const struct fallow_heap *heap);

/* Whether FALLOW_STRESS keeps a concurrent cycle running. */
bool runway_is_stressed(const struct fallow_heap *heap);

/* The bytes that the heap expects to have room for between two old collections. */
size_t runway_room(const struct fallow_heap *heap);

/* These are for the end of a young collection. */
bool runway_is_due(const struct fallow_heap *heap);
void runway_begin(struct fallow_heap *heap);
void runway_update(struct fallow_heap *heap);

/* Whether marking is behind, now that so much of the budget has been @spent. */
bool runway_is_behind(const struct fallow_heap *heap, size_t spent);

/* Learns from an old collection of either sort, before the pacer does. Its @pause is the time that it took. */
void runway_learn(struct fallow_heap *heap, const struct gc_outcome *outcome);

#endif
