/* SPDX-License-Identifier: MIT */
/* A plot is what a tract of cells knows about its leaves. It lies in its region's note. */
#ifndef FALLOW_HEAP_CELLS_PLOT_H
#define FALLOW_HEAP_CELLS_PLOT_H

#include "heap/cells/block.h"
#include "heap/cells/state.h"

struct plot {
	struct region region; /* its link is in the bin of the longest free run */

	/* A bit for each leaf. */
	uint64_t free;
	uint64_t soiled; /* may hold other than zeros */

	/* A bit for each block, at its first leaf. */
	uint64_t blocks;
	uint64_t aged;	/* has marked cells with pointers */
	uint64_t holed; /* is in its class's queue, unless the plot is closed */
	uint64_t opaque;
	uint64_t rooted;
	_Atomic uint64_t pending; /* has marked cells that are yet to be scanned */

	/* As of the last count. */
	size_t scanned; /* live bytes that may be pointers */
	size_t holes;	/* bytes in the holed blocks' free cells */

	size_t binned;	  /* free bytes, if it is in a bin */
	bool has_changed; /* since the last count */
	bool is_closed;	  /* nothing is allocated here, since its writes are tracked */
	char *next_holed[TRACT_LEAVES];
};

_Static_assert(sizeof(struct plot) <= TRACT_OBJECT_MAX / REGION_GRAIN * REGION_NOTE_BYTES,
	       "a plot fits in the note of the least tract");

static inline struct plot *plot_of(const struct tract *tract)
{
	return container_of(tract->region, struct plot, region);
}

/* These three take the start of a cell or a block. */

static inline struct plot *plot_around(const char *start)
{
	return plot_of(tract_of(start));
}

static inline size_t plot_index(const char *start)
{
	return (uintptr_t)start % TRACT_SIZE / LEAF_SIZE;
}

static inline uint64_t plot_bit(const char *start)
{
	return UINT64_C(1) << plot_index(start);
}

/* The leaf of the lowest of @bits. */
static inline char *plot_first(const struct plot *plot, uint64_t bits)
{
	return plot->region.span.start + (size_t)__builtin_ctzl(bits) * LEAF_SIZE;
}

void plots_init(void);

/* Bytes of tracts, less the free leaves that can be used. */
size_t plots_occupied(void);

struct new_block {
	struct span span; /* empty if there is no room */
	bool is_zeroed;
	bool took_tract;
};

/* Makes a block of free cells: of @class, or if that is NULL, a single one of at least @size. */
struct new_block plots_make_block(const struct cell_class *class, size_t size, unsigned int kind);

/* Its bits must be clear. The plot is left where it was among the bins. */
void plot_free_block(struct plot *plot, struct span block);
void plot_rebin(struct plot *plot);

/* Its bits must be clear. */
void plot_release(struct tract *tract);

/* Gives the kernel the pages of the free leaves. */
void plot_return_pages(struct plot *plot);

#endif
