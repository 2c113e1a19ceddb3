/* SPDX-License-Identifier: MIT */
/* Adds up the figures of a run's processes. */
#include "tools/fallowctl/compare/tree.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/compiler.h"
#include "tools/fallowctl/cli/array.h"
#include "tools/fallowctl/inspect/family.h"

struct tree tree_find(const struct pids *strangers)
{
	struct pids family = { 0 };
	struct tree tree = { 0 };
	struct task task;

	pids_add(&family, getpid());
	family_add_descendants(&family, strangers);
	for (size_t i = 0; i < family.count; i++) {
		if (family.all[i] != getpid() && task_read(&task, family.all[i]))
			*ARRAY_APPEND(tree.tasks, tree.count) = task;
	}
	pids_free(&family);
	return tree;
}

static bool tree_still_has(const struct task *task)
{
	struct task now;

	return task_read(&now, task->pid) && now.thread && now.stack_start == task->stack_start;
}

/* One that exits or runs another program leaves its share to those read after it, and is dropped. */
struct tree_memory tree_measure(const struct tree *tree)
{
	struct {
		struct task_memory memory;
		int result;
	} *readings = array_resize(NULL, tree->count, sizeof(*readings));
	struct tree_memory sum = { 0 };

	for (size_t i = 0; i < tree->count; i++)
		readings[i].result =
			task_owns_memory(&tree->tasks[i]) ?
				task_read_memory(&tree->tasks[i], &readings[i].memory) :
				-ESRCH;
	for (size_t i = 0; i < tree->count; i++) {
		if (readings[i].result == -ESRCH || !tree_still_has(&tree->tasks[i]))
			continue;
		sum.result = sum.result ?: readings[i].result;
		sum.pss += readings[i].memory.pss;
		sum.file_discount = size_max(sum.file_discount, readings[i].memory.file_discount);
	}
	free(readings);
	return sum;
}

uint64_t tree_cpu_ticks(const struct tree *tree)
{
	uint64_t ticks = 0;

	for (size_t i = 0; i < tree->count; i++)
		ticks += tree->tasks[i].cpu_ticks;
	return ticks;
}

bool tree_is_asleep(const struct tree *tree)
{
	bool is_alive = false;

	for (size_t i = 0; i < tree->count; i++) {
		if (tree->tasks[i].state == 'R' || tree->tasks[i].state == 'D')
			return false;
		is_alive |= tree->tasks[i].thread != 0;
	}
	return is_alive;
}

/* The proxy for cold pages is spared, since its process needs it to the end. */
void tree_signal(const struct tree *tree, int signal)
{
	for (size_t i = 0; i < tree->count; i++) {
		if (task_owns_memory(&tree->tasks[i]))
			kill(tree->tasks[i].pid, signal);
	}
}
