/* SPDX-License-Identifier: MIT */
/* Writes a plan's objects to a file, chunk by chunk. */
#ifndef FALLOW_SNAPSHOT_IMAGE_H
#define FALLOW_SNAPSHOT_IMAGE_H

#include "snapshot/encode.h"
#include "store/output.h"

struct image {
	struct output *output;
	struct codec *codec;		    /* NULL if chunks are to be left as they are */
	const struct tables *tables;	    /* its chunks and overlaps are zeros, to be filled in */
	struct format_placement *placement; /* NULL, or else its sites are to be filled in */
};

/* Returns 0 or a negative errno, which the encoder's fault describes if it is to blame. */
int image_write(const struct image *image, struct encoder *encoder);

#endif
