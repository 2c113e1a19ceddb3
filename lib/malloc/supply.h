/* SPDX-License-Identifier: MIT */
/* Where thread caches get blocks of a class and put them back: slabs, or a region for each. */
#ifndef FALLOW_MALLOC_SUPPLY_H
#define FALLOW_MALLOC_SUPPLY_H

#include "malloc/arena.h"

/* Stores up to @count blocks downwards from just below @end. Returns 0 if memory has run out. */
size_t supply_take(struct arena *arena, size_t class, void **end, size_t count);

/* Takes one block of a slab class. */
struct zeroing supply_take_for_zeroing(struct arena *arena, size_t class);

/* Reorders @blocks. */
void supply_put(size_t class, void **blocks, size_t count);

/* Likewise for blocks in slabs of any classes. */
void supply_put_mixed(void **blocks, size_t count);

#endif
