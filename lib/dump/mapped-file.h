/* SPDX-License-Identifier: MIT */
/*
 * The files that a process has mapped privately. What it cannot have changed is read from the file,
 * since a read of its memory would fault pages into it.
 */
#ifndef FALLOW_DUMP_MAPPED_FILE_H
#define FALLOW_DUMP_MAPPED_FILE_H

#include <sys/types.h>

#include "base/data/span.h"

struct mapped_file {
	struct span span;
	uint64_t offset;
	uint64_t inode;
	const char *path;
	bool is_writable;
};

/* Returns whether a @line of a maps file is for a private, readable mapping of a file. @file points into it. */
bool mapped_file_parse(struct mapped_file *file, char *line);

/*
 * Returns a file descriptor with the same bytes as the mapping in @thread's process, or a negative
 * errno if the mapping is writable, or the file is out of reach or has been replaced.
 */
int mapped_file_open(const struct mapped_file *file, pid_t thread);

#endif
