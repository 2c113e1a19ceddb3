/* SPDX-License-Identifier: MIT */
/* How close the process is to its cgroup's memory limit. For one thread's use. */
#ifndef FALLOW_BASE_CGROUP_H
#define FALLOW_BASE_CGROUP_H

#include <stdbool.h>
#include <stddef.h>

/* These run inside malloc, on any stack. A group with a longer path is known by its ancestors. */
#define CGROUP_PATH_MAX 512

struct cgroup_files;

struct cgroup {
	const struct cgroup_files *files; /* NULL if there is no limit */
	char directory[CGROUP_PATH_MAX];
};

/*
 * Finds the group, among the process's own and its ancestors, with the lowest limit. @membership
 * is the text of /proc/self/cgroup, and @root is where the hierarchies are mounted.
 */
void cgroup_find_in(struct cgroup *cgroup, const char *membership, const char *root);
void cgroup_find(struct cgroup *cgroup);

/* Whether @size more bytes can be charged with nothing but page cache to give way. */
bool cgroup_has_room(const struct cgroup *cgroup, size_t size);

#endif
