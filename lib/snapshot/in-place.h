/* SPDX-License-Identifier: MIT */
/* Maps a file's objects at the address that they were saved for. Only pages with native words are written. */
#ifndef FALLOW_SNAPSHOT_IN_PLACE_H
#define FALLOW_SNAPSHOT_IN_PLACE_H

#include "snapshot/decode.h"

struct in_place {
	struct span image;
	struct span index; /* a mapping that has the table of overlaps */
	const struct restored_overlap *overlaps;
};

/* Returns NULL, or why the file must be loaded elsewhere, as a static phrase. */
const char *in_place_map(struct in_place *mapped, const struct catalog *catalog,
			 const struct bindings *bindings, const struct fallow_heap *heap);

int in_place_set_natives(const struct in_place *mapped, const struct catalog *catalog,
			 const struct bindings *bindings, struct fallow_error *error);

void in_place_unmap(const struct in_place *mapped);

#endif
