/* SPDX-License-Identifier: MIT */
/* The public questions about nodes and pages. */
#include "base/kernel/sys.h"
#include "base/threads/fork.h"
#include "numa/policy.h"

enum fallow_numa_state fallow_numa_get_state(const char **reason)
{
	fork_notice();
	fallow_numa_start();
	if (reason)
		*reason = relaxed_load(&topology.reason);
	return relaxed_load(&topology.state);
}

int fallow_numa_next_node(int node)
{
	fork_notice();
	fallow_numa_start();
	if (node >= NODES_MAX)
		return NODE_NONE;
	return nodes_next(&topology.usable, node < 0 ? NODE_NONE : node);
}

/* get_mempolicy() would fault the page in. Not through libnuma, since one node goes without it. */
int fallow_numa_node_of(const void *address)
{
	int status = 0;
	long error = sys_call(SYS_move_pages, 0, 1, &address, NULL, &status, 0);

	if (error)
		return (int)error;
	/* EFAULT stands for the shared page of zeros, and on some kernels for no page at all. */
	return status == -EFAULT ? -ENOENT : status;
}
