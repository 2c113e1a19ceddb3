/* SPDX-License-Identifier: MIT */
/* The processes of one run, as they are at one moment. */
#ifndef FALLOWCTL_COMPARE_TREE_H
#define FALLOWCTL_COMPARE_TREE_H

#include "tools/fallowctl/inspect/pids.h"
#include "tools/fallowctl/inspect/task.h"

struct tree {
	struct task *tasks; /* for the caller to free */
	size_t count;
};

struct tree_memory {
	uint64_t pss;
	uint64_t file_discount; /* the largest of any process's */
	int result; /* a negative errno if a process is left out, such as another user's */
};

/* This process's descendants, zombies included, but for @strangers and those below them. */
struct tree tree_find(const struct pids *strangers);

struct tree_memory tree_measure(const struct tree *tree);
uint64_t tree_cpu_ticks(const struct tree *tree);

/* Whether any is alive, and none is waiting for a core or a disk. */
bool tree_is_asleep(const struct tree *tree);

void tree_signal(const struct tree *tree, int signal);

#endif
