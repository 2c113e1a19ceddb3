/* SPDX-License-Identifier: MIT */
/* A heap's spaces: their accounts, their free room and their limits. */
#ifndef FALLOW_HEAP_SPACES_STATE_H
#define FALLOW_HEAP_SPACES_STATE_H

#include "base/data/vector.h"
#include "gc/block.h"

#define HEAP_SPACE_COUNT (FALLOW_SPACE_READ_ONLY + 1)

/* How far a heap may grow for a request. */
enum urgency {
	URGENCY_SOFT_LIMIT, /* not so far that it should collect instead */
	URGENCY_HARD_LIMIT,
	/* A little past each of those, for a compaction that is about to free more. */
	URGENCY_PAST_SOFT_LIMIT,
	URGENCY_PAST_HARD_LIMIT,
};

/* Hands out the holes of one block after another, in order. */
struct sweeper {
	struct gc_block *block;
	struct span hole; /* what is left of the current one */
	bool zeroed;
};

struct sweepers {
	struct sweeper small;
	struct sweeper medium; /* so that small holes are not passed over for a larger object */
};

struct heap_space {
	size_t limit;
	size_t committed;
	size_t huge_committed; /* asked of this space, and so under its limit too */
	size_t used;
	uint64_t allocated;
	struct sweepers *sweepers; /* @own; or in a shared nursery, those of each node */
	size_t node_count;
	struct sweepers own;
	struct gc_block *sparse; /* queues of blocks whose holes have yet to be handed out */
	struct gc_block *partial;
	size_t queued; /* usable bytes in both */
	bool lacks_holes; /* young: a brief search of the old space's has failed, and is not worth repeating */
};

#define space_for_each_node(each, space)                \
	for (struct sweepers *each = (space)->sweepers; \
	     (each) < (space)->sweepers + (space)->node_count; (each)++)

/* For when its holes are about to be out of date. */
static inline void space_forget_holes(struct heap_space *space)
{
	space_for_each_node(sweepers, space)
		sweepers->small.block = sweepers->medium.block = NULL;
	space->sparse = space->partial = NULL;
	space->queued = 0;
	space->lacks_holes = false;
}

/* What a heap may take past its limits while the embedder deals with an out-of-memory error. */
struct overshoot {
	size_t size;	       /* 0 unless there is such an error */
	size_t committed_then; /* SIZE_MAX if the error was for more than @size */
	struct region *reserve;
};

/* See candidates.h. */
struct candidate {
	struct gc_block *block;
	struct vector referrers; /* slots */
	bool is_withdrawn;
};

struct candidates {
	struct candidate *all; /* NULL if there are none */
	size_t count;
	size_t most_referrers;
};

struct spaces {
	struct heap_space of[HEAP_SPACE_COUNT];
	struct gc_block *nursery;
	struct heap_code *_Atomic code;
	struct restored *restored;
	size_t native_bytes;
	struct overshoot overshoot;
	int home_node;
	uint32_t epoch; /* rises whenever the blocks' pins and GC_STARTS go out of date */
	uint64_t next_salt;

	/* See cohort.h. */
	uintptr_t cohort;      /* that new blocks join */
	uintptr_t condemned;   /* the cohort that is being marked, or 0 */
	uint32_t condemned_at; /* the epoch */

	struct candidates candidates;

	/* Under a checker, freed regions wait here, so that a stale pointer finds no new object. */
	struct list withheld;
	size_t withheld_size;
	_Atomic bool has_shrunk_any;
	bool has_unmarked_read_only; /* see read-only.h */
	bool has_grown;		     /* some space has been as large as the least nursery */

	/*
	 * Regions that a young collection has emptied, kept for the next nursery. In the pool another
	 * heap would take them, and fetch every line from this core's cache.
	 */
	size_t spare_count;
	struct list spares;
};

static inline uint64_t spaces_allocated_bytes(const struct spaces *spaces)
{
	uint64_t allocated = 0;

	for (enum fallow_space space = 0; space < HEAP_SPACE_COUNT; space++)
		allocated += spaces->of[space].allocated;
	return allocated;
}

/* Bytes in objects outside the young space, and behind native pointers. */
static inline size_t spaces_occupied(const struct spaces *spaces)
{
	size_t occupied = spaces->native_bytes;

	for (enum fallow_space space = FALLOW_SPACE_OLD; space < HEAP_SPACE_COUNT; space++)
		occupied += spaces->of[space].used;
	return occupied;
}

#endif
