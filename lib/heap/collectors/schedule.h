/* SPDX-License-Identifier: MIT */
/* Which collection a heap has next. The pacer says when. */
#ifndef FALLOW_HEAP_COLLECTORS_SCHEDULE_H
#define FALLOW_HEAP_COLLECTORS_SCHEDULE_H

#include "heap/heap.h"

/* These two are for an allocation of @size that has been refused, with the heap's lock held. */
enum fallow_collection schedule_choose(struct fallow_heap *heap, size_t size);

/* Whether the nursery has shrunk to a small part of the room that an old collection would leave. */
bool schedule_is_cramped(const struct fallow_heap *heap, size_t size);

/* Whether the budget is a nursery's, and not all the headroom. */
bool schedule_has_nursery(const struct fallow_heap *heap);

/* After any collection: tells the pacer, and decides whether an old one is due. */
void schedule_next(struct fallow_heap *heap, const struct gc_outcome *outcome);

/* At the end of a young collection: whether a concurrent cycle is to begin. */
bool schedule_wants_concurrent(const struct fallow_heap *heap);

/* After those phases of such a cycle. The @outcome has the time that marking took as its pause. */
void schedule_after_marking(struct fallow_heap *heap, const struct gc_outcome *outcome);
void schedule_after_sweeping(struct fallow_heap *heap);

/* Raises the ceiling for the copies, since the blocks that they leave are freed only afterwards. */
void schedule_make_room_to_compact(struct fallow_heap *heap);

/* A heap as it was before a collection for room. */
struct schedule_mark {
	uint64_t young_collections;
	size_t live;
	bool is_soon;
	bool cgroup_has_refused;
};

struct schedule_mark schedule_mark(const struct fallow_heap *heap);

/* After that collection: whether it was one of a run of old ones that have made next to no room. */
bool schedule_judge_thrashing(struct fallow_heap *heap, struct schedule_mark before);

#endif
