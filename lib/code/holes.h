/* SPDX-License-Identifier: MIT */
/* The free parts of a code space, merged and sorted by size. Everything here needs its lock. */
#ifndef FALLOW_CODE_HOLES_H
#define FALLOW_CODE_HOLES_H

#include "code/block.h"

#define HOLE_BINS 64

/* In mprotect mode only whole pages can be written while other threads run code. */
enum hole_kind {
	HOLE_GAP,   /* has no whole page, and is measured in granules */
	HOLE_PAGES, /* is measured in its whole pages */
	HOLE_KINDS,
};

struct holes {
	struct blocks *blocks;
	uint64_t occupied[HOLE_KINDS];
	struct list bins[HOLE_KINDS][HOLE_BINS];
};

/* Makes one hole of all that @blocks cover. They must be stocked. */
void holes_init(struct holes *holes, struct blocks *blocks);

/* A hole with room for @size bytes, in its whole pages if it is of that kind; or NULL. */
struct block *holes_find(const struct holes *holes, enum hole_kind kind, size_t size);

/* Makes a block of a @part of a hole. The blocks must be stocked. */
struct block *holes_take(struct holes *holes, struct block *hole, struct span part,
			 enum block_state state);

/* Turns a block that is on no list into a hole, and returns all that this has merged with. */
struct span holes_add(struct holes *holes, struct block *block);

#endif
