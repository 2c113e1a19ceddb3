/* SPDX-License-Identifier: MIT */
/* Where a profile or a dump goes: a file that takes its name once it is whole, or a pipe or device. */
#ifndef FALLOW_STORE_SINK_H
#define FALLOW_STORE_SINK_H

#include <stdio.h>

#include "store/output.h"

struct sink {
	FILE *file;
	const char *path;
	bool is_stream;
	int fd; /* a stream's */
	int result;
	struct output output;
};

/* After a failure there is nothing to close. */
int sink_open(struct sink *sink, const char *path, struct fallow_error *error);

/* Keeps the file if @result is 0 and all of it could be written. Returns the first failure. */
int sink_close(struct sink *sink, int result, struct fallow_error *error);

#endif
