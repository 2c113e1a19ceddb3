/* SPDX-License-Identifier: MIT */
/* Writes a new file, which takes its name only once it is whole and on disk. */
#ifndef FALLOW_STORE_OUTPUT_H
#define FALLOW_STORE_OUTPUT_H

#include <stdbool.h>

#include <fallow/error.h>

#include "base/data/span.h"

struct output {
	int file;
	char *path; /* split at its last slash, after which @name begins */
	const char *name;
	int directory;
	char temporary[48];   /* its name while it is written, if it has one */
	struct span buffered; /* the file's last bytes, which have yet to be written */
	uint64_t size;
	/* If set, is asked just before the renaming. False gives -ECANCELED. */
	bool (*is_wanted)(void *data);
	void *data;
	bool is_in_place; /* renamed, even if output_commit() failed: a crash may then undo that */
};

/* Each returns 0 or a negative errno. Whatever they return, output_close() must follow. */

/* The first @reserved bytes are left for output_commit(). */
int output_open(struct output *output, const char *path, size_t reserved);
int output_append(struct output *output, const void *bytes, size_t size);
int output_commit(struct output *output, struct span head);

void output_close(struct output *output);

#endif
