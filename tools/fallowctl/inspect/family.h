/* SPDX-License-Identifier: MIT */
/* Finds the processes of a tree or of a cgroup. */
#ifndef FALLOWCTL_INSPECT_FAMILY_H
#define FALLOWCTL_INSPECT_FAMILY_H

#include "tools/fallowctl/inspect/pids.h"

/* Adds the descendants of those in @family. @strangers, and those below them, are not looked at. */
void family_add_descendants(struct pids *family, const struct pids *strangers);

/* Returns the directory of the cgroup @name, for the caller to free. Exits if there is none. */
char *family_find_cgroup(const char *name);

/* Adds the processes of that cgroup and of those below it. Exits if one exists and cannot be read. */
void family_add_cgroup(struct pids *family, const char *directory);

#endif
