/* SPDX-License-Identifier: MIT */
/* Which file ends up running when a command is executed. */
#ifndef FALLOWCTL_LAUNCH_RESOLVE_H
#define FALLOWCTL_LAUNCH_RESOLVE_H

#include <limits.h>
#include <stdbool.h>

struct resolution {
	/* The last executable that the command could be followed to. */
	char path[PATH_MAX];
	/* The first script on the way that has a Python's name, or empty. */
	char python_wrapper[PATH_MAX];
	/* The first env(1) on the way, which must load the preload too; or empty. */
	char env[PATH_MAX];
	/* Whether env(1) removes or replaces LD_PRELOAD on the way. */
	bool preload_dropped;
};

/*
 * Follows @command through PATH, #! lines and env(1). Returns 0, or the negative errno with which
 * execvp() would fail to find it.
 */
int resolve_command(struct resolution *resolution, char *const *command);

#endif
