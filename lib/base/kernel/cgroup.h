/* SPDX-License-Identifier: MIT */
/* How close the process is to the memory limits of its cgroup and of that cgroup's ancestors. */
#ifndef FALLOW_BASE_KERNEL_CGROUP_H
#define FALLOW_BASE_KERNEL_CGROUP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Short, since this code runs inside malloc on any stack. Of a longer path only the start is used. */
#define CGROUP_PATH_MAX 512

struct cgroup_files;

struct cgroup {
	const struct cgroup_files *files; /* NULL if there is no limit */
	char directory[CGROUP_PATH_MAX];  /* of the innermost group that has a limit */
	uint64_t limited[CGROUP_PATH_MAX /
			 64]; /* bit N: @directory's first N bytes name such a group */
};

/*
 * Finds which of the process's group and its ancestors have a limit. @membership is the text of
 * /proc/self/cgroup, and @root is where the hierarchies are mounted.
 */
void cgroup_find_in(struct cgroup *cgroup, const char *membership, const char *root);
void cgroup_find(struct cgroup *cgroup);

/*
 * Whether each of those groups can be charged @size more bytes within its memory.max and memory.high,
 * counting its page cache as free. Any number of threads may ask at once.
 */
bool cgroup_has_room(const struct cgroup *cgroup, size_t size);

#endif
