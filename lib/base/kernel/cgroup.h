/* SPDX-License-Identifier: MIT */
/* How close the process is to the memory limits of its cgroup and that one's ancestors. */
#ifndef FALLOW_BASE_KERNEL_CGROUP_H
#define FALLOW_BASE_KERNEL_CGROUP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* These run inside malloc, on any stack. A group with a longer path is known by its ancestors. */
#define CGROUP_PATH_MAX 512

struct cgroup_files;

struct cgroup {
	const struct cgroup_files *files;	/* NULL if there is no limit */
	char directory[CGROUP_PATH_MAX];	/* of the innermost group with one */
	uint64_t limited[CGROUP_PATH_MAX / 64]; /* bit N: its first N bytes name a group with one */
};

/*
 * Finds which of the process's group and its ancestors have a limit. @membership is the text of
 * /proc/self/cgroup, and @root is where the hierarchies are mounted.
 */
void cgroup_find_in(struct cgroup *cgroup, const char *membership, const char *root);
void cgroup_find(struct cgroup *cgroup);

/*
 * Whether @size more bytes can be charged to each of those, within its memory.max and its
 * memory.high, with nothing but page cache to give way. Any number of threads may ask at once.
 */
bool cgroup_has_room(const struct cgroup *cgroup, size_t size);

#endif
