/* SPDX-License-Identifier: MIT */
/* Finds out what a preloaded allocator will do to the user's command, and runs it on Fallow. */
#ifndef FALLOWCTL_LAUNCH_PROGRAM_H
#define FALLOWCTL_LAUNCH_PROGRAM_H

#include <limits.h>
#include <stdbool.h>

struct program {
	/* The executable that does the work, which for a script is its interpreter. */
	char path[PATH_MAX];
	/* Why a preload for glibc will not serve its malloc, as a phrase to follow @path; else NULL. */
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

/* Becomes @command, with Fallow as its malloc. */
_Noreturn void program_run_on_fallow(char **command, bool replaces_libgc);

/* Sets PYTHONMALLOC=malloc for the sake of other allocators, unless the user has set that variable. */
void program_set_python_malloc(void);

#endif
