/* SPDX-License-Identifier: MIT */
/* What preloading an allocator will do to a command. */
#ifndef FALLOWCTL_PROGRAM_H
#define FALLOWCTL_PROGRAM_H

#include <limits.h>
#include <stdbool.h>

struct program {
	/* The executable that does the work, which for a script is its interpreter. */
	char path[PATH_MAX];
	/* Why a preload will not serve its malloc, as a phrase to follow @path; else NULL. */
	const char *obstacle;
	/* An allocator that it links, whose malloc a preload does displace; else NULL. */
	const char *allocator;
	/* Whether it is a Python that accepts PYTHONMALLOC=malloc. */
	bool python;
	bool has_own_libgc;
};

/*
 * Returns 0, or the negative errno with which execvp() would fail to find @command. A file that
 * cannot be read or understood is given the benefit of the doubt.
 */
int program_inspect(struct program *program, char *const *command);

#endif
