/* SPDX-License-Identifier: MIT */
/* Matches a file to a heap, and to the embedder's classes and native addresses. */
#ifndef FALLOW_SNAPSHOT_BIND_H
#define FALLOW_SNAPSHOT_BIND_H

#include "snapshot/decode.h"

/* Fills in all but the base. Whatever it returns, the caller must free() the headers. */
int bindings_make(struct bindings *bindings, const struct catalog *catalog,
		  const struct fallow_heap *heap, const struct fallow_snapshot_options *options,
		  struct fallow_error *error);

/* Gives classes their restored objects, once the image is in @heap and while that is stopped. */
void bindings_set_objects(const struct bindings *bindings, const struct catalog *catalog,
			  struct fallow_heap *heap);

#endif
