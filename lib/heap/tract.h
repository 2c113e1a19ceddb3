/* SPDX-License-Identifier: MIT */
/* Takes tracts from the region layer, accounts for them, and gives them back. */
#ifndef FALLOW_HEAP_TRACT_H
#define FALLOW_HEAP_TRACT_H

#include "heap/heap.h"

/* How far a heap may grow for a request. */
enum reach {
	REACH_COMFORT, /* not so far that it should collect instead */
	REACH_LIMIT,
	/* A little past each of those, for a compaction that is about to free more. */
	REACH_PAST_COMFORT,
	REACH_PAST_LIMIT,
};

/* The space that a tract counts towards. */
static inline enum fallow_space tract_space(const struct tract *tract)
{
	return tract->is_huge ? FALLOW_SPACE_HUGE : tract->rules;
}

static inline enum tract_fate *tract_fate(const struct tract *tract)
{
	return atlas_fate(tract->span.start);
}

/* An empty tract under the @rules of a space: for a huge object of @size, or an ordinary one if 0. */
struct tract *tract_acquire(struct fallow_heap *heap, enum fallow_space rules, size_t size,
			    enum reach reach);

/* Whether young and old objects belong on the same nodes, and so may share a tract. */
bool tracts_may_be_promoted(const struct fallow_heap *heap);

/* Its marks must be clear. */
void tract_release(struct tract *tract);

void tract_clear_marks(const struct tract *tract);

/* Reads a tract's marks after a collection, and releases it or queues its holes. Returns its live bytes. */
size_t tract_settle(struct tract *tract);

/* Settles every tract that an old collection may have changed. */
void tracts_settle_all(struct fallow_heap *heap);

#endif
