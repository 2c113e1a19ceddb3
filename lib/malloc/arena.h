/* SPDX-License-Identifier: MIT */
/*
 * Arenas: a central free list for each slab class. A thread has an arena to itself until there are
 * several threads to a CPU, which keeps its blocks together and its locks uncontended. Arenas are
 * never freed.
 */
#ifndef FALLOW_MALLOC_ARENA_H
#define FALLOW_MALLOC_ARENA_H

#include "malloc/central.h"

#define ARENA_CENTRALS (CLASS_SLAB_END - CLASS_FIRST)

struct arena {
	struct central centrals[ARENA_CENTRALS];
	_Atomic unsigned int threads;
	const struct target *target; /* of all its slabs */
};

/* An arena for one more thread on @target, or NULL if there is no memory for even one. */
struct arena *arena_choose(const struct target *target);

/* Any arena, for a thread that has none; or NULL likewise. */
struct arena *arena_common(void);

/* Stores up to @count blocks downwards from just below @end. Returns 0 if memory has run out. */
size_t arena_take(struct arena *arena, size_t class, void **end, size_t count);

/* Takes one block, for calloc. It may fail where arena_take() would not. */
struct calloc_block arena_take_for_calloc(struct arena *arena, size_t class);

/* Sets M_ARENA_MAX or M_ARENA_TEST. Existing arenas stay, and each target has at least one. */
void arenas_tune(int parameter, size_t count);

struct arena_usage {
	size_t taken_blocks;
	size_t free_blocks;
};

size_t arenas_count(void);

struct arena_usage arenas_usage(size_t class);

/* Bytes in the slabs of all arenas. */
struct arena_totals {
	size_t taken;
	size_t free;
	size_t spare; /* see central_spare_bytes() */
};

struct arena_totals arenas_total(void);

/* Returns whether it wants another purge round. */
bool arenas_purge(enum purge_depth depth);

/* Gives up @size spare bytes, if there are so many, and starts to measure demand anew. */
void arenas_shrink_spare(size_t size);

/* Gives up every empty slab and spare page. */
void arenas_shrink_all(void);

void arenas_check(void);

#endif
