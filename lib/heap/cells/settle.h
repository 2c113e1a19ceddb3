/* SPDX-License-Identifier: MIT */
/* What a collection does to the plots, before and after it marks. */
#ifndef FALLOW_HEAP_CELLS_SETTLE_H
#define FALLOW_HEAP_CELLS_SETTLE_H

#include <stdbool.h>
#include <stddef.h>

/* For a full collection: makes every used cell white, but for the rooted ones. */
void settle_whiten(void);

struct cells_census {
	size_t live;
	size_t scanned;	  /* of that, what may be pointers */
	size_t trackable; /* of that, what is in tracts worth tracking */
};

/* Frees the white cells, in the bitmaps alone. */
struct cells_census settle_count(void);

/* Releases the empty tracts and offers the room in the others. @has_shrunk gives pages back too. */
void settle_reopen(bool has_shrunk);

#endif
