/* SPDX-License-Identifier: MIT */
/*
 * Arenas: a shelf for each slab class. A thread has one to itself until there are several threads
 * to a CPU, which keeps its blocks together and its locks uncontended. Arenas are never freed.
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

/* Takes one block from @arena's own slabs, or from a new one. It may fail where arena_take() would not. */
struct zeroing arena_take_for_zeroing(struct arena *arena, size_t class);

/* Arenas that exist already stay, and each target has one whatever the limit. Neither takes 0. */
void arenas_set_limit(size_t count);
void arenas_set_untested(size_t count);

struct arena_usage {
	size_t taken_blocks;
	size_t free_blocks;
};

size_t arenas_count(void);

/* Those of the arena numbered @index. */
struct central *arenas_centrals(size_t index);

#define central_for_each(central)                                      \
	for (size_t arena = 0; arena < arenas_count(); arena++)        \
		for (struct central *central = arenas_centrals(arena), \
				    *end = (central) + ARENA_CENTRALS; \
		     (central) < end; (central)++)

struct arena_usage arenas_usage(size_t class);
bool arenas_purge(enum purge_depth depth);
void arenas_check(void);

#endif
