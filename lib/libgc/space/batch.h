/* SPDX-License-Identifier: MIT */
/* Hands out free cells in batches, and takes them back. All but batch_build() is locked. */
#ifndef FALLOW_LIBGC_SPACE_BATCH_H
#define FALLOW_LIBGC_SPACE_BATCH_H

#include "libgc/space/meta.h"

/* Cells of one slab that count as allocated, but are not yet cleared or linked. */
struct cell_batch {
	/* The caller fills these in. */
	size_t size; /* becomes the cells' size */
	unsigned int kind;
	size_t most;

	char *slab;
	size_t count;
	size_t words; /* how many of @bits are in use; 0 if the cells are the slab's first */
	bool is_zeroed;
	bool took_block;
	uint64_t bits[SLAB_WORDS_MAX];
};

bool batch_take_holes(struct cell_batch *batch);
bool batch_take_slab(struct cell_batch *batch);

/* Returns the batch's cells as a list. */
void *batch_build(const struct cell_batch *batch);

void batch_take_back(const struct cell *cell);

/* Takes back a whole list, and empties it. */
void batch_take_list(void **list);

/* After a sweep: the queues are emptied, and then given each open block's partial slabs. */
void batch_forget(void);
void batch_queue_meta(struct block_meta *meta);

void batch_check(void);

#endif
