/* SPDX-License-Identifier: MIT */
/* Matches a file's classes and native addresses with the program's. */
#ifndef FALLOW_SNAPSHOT_BIND_H
#define FALLOW_SNAPSHOT_BIND_H

#include "snapshot/decode.h"

/* Fills in the headers and natives. Whatever it returns, bindings_free() must follow. */
int bindings_make(struct bindings *bindings, const struct catalog *catalog,
		  const struct fallow_heap *heap, const struct fallow_snapshot_options *options,
		  struct fallow_error *error);
void bindings_free(const struct bindings *bindings);

/* These two are for a file that was saved for an address. The first says whether its headers are right as they are. */
bool bindings_have_saved_addresses(const struct bindings *bindings, const struct catalog *catalog);
int bindings_list_by_id(struct bindings *bindings, const struct catalog *catalog,
			struct fallow_error *error);

/* Gives classes their restored objects, once the image is in @heap and while that is stopped. */
void bindings_set_objects(const struct bindings *bindings, const struct catalog *catalog,
			  struct fallow_heap *heap);

#endif
