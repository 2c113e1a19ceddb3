/* SPDX-License-Identifier: MIT */
/* The names of files that settings ask for, in which %p stands for the process's id. */
#ifndef FALLOW_BASE_FILES_FILENAME_H
#define FALLOW_BASE_FILES_FILENAME_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/compiler.h"

/* All zeros is none. */
struct filename {
	char *text; /* the directory that it is relative to, a NUL, and then the name */
};

/*
 * Copies @name, trimmed, and the current directory: servers write their titles over the environment,
 * and change directory.
 */
bool filename_set(struct filename *filename, const char *name);

enum filename_owner {
	FILENAME_OWNED,
	FILENAME_BORROWED, /* another process owns the name, so one without %p gets ".PID" appended */
};

/* Returns 0 or -ENAMETOOLONG. */
int filename_expand(const struct filename *filename, enum filename_owner owner,
		    char path[PATH_MAX]);

/* The same, as the process @pid would. */
PRIVATE_API int fallow_filename_expand_for(pid_t pid, const struct filename *filename,
					   enum filename_owner owner, char path[PATH_MAX]);

#endif
