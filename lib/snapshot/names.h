/* SPDX-License-Identifier: MIT */
/* Finds the entries of an embedder's table by name. */
#ifndef FALLOW_SNAPSHOT_NAMES_H
#define FALLOW_SNAPSHOT_NAMES_H

#include <fallow/snapshot.h>

struct name {
	const char *text;
	size_t index;
};

/* Sorted. All zeros is an empty one. The caller frees @entries, even after a failure. */
struct names {
	struct name *entries;
	size_t count;
};

/*
 * Lists @count names, of which @name_at gives each. It fails if there are too many, or one is empty,
 * too long or there twice. @what is the plural for messages.
 */
int names_list(struct names *names, const void *table, size_t count,
	       const char *(*name_at)(const void *table, size_t index), const char *what,
	       struct fallow_error *error);

int names_list_natives(struct names *names, const struct fallow_snapshot_options *options,
		       struct fallow_error *error);

/* @table is an array of pointers to classes. */
const char *names_class_at(const void *table, size_t index);

/* The index of @text's entry, or SIZE_MAX. */
size_t names_find(const struct names *names, const char *text);

#endif
