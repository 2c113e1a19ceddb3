/* SPDX-License-Identifier: MIT */
/* Hands out free cells and takes them back. All but supply_build() is locked. */
#ifndef FALLOW_HEAP_CELLS_SUPPLY_H
#define FALLOW_HEAP_CELLS_SUPPLY_H

#include "heap/cells/plot.h"

/* Cells of one block that count as used, but are not yet cleared or linked. */
struct cell_claim {
	/* What is asked for. */
	size_t size; /* becomes that of the cells */
	unsigned int kind;
	size_t most;

	char *block;
	size_t count;
	size_t words; /* of @bits; or 0 if the cells are the block's first */
	bool is_zeroed;
	bool took_tract;
	uint64_t bits[BLOCK_WORDS_MAX];
};

bool supply_claim_holes(struct cell_claim *claim);
bool supply_claim_block(struct cell_claim *claim);

/* Returns the claimed cells as a list. */
void *supply_build(const struct cell_claim *claim);

void supply_take_back(const struct cell *cell);

/* Takes back a whole list, and empties it. */
void supply_take_list(void **list);

/* After a count: the queues are emptied, and then given each open plot's holed blocks. */
void supply_forget(void);
void supply_queue_plot(struct plot *plot);

#endif
