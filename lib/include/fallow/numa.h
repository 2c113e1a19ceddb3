/* SPDX-License-Identifier: MIT */
/* Which NUMA nodes each space's memory is placed on. Any thread may call these. */
#ifndef FALLOW_NUMA_H
#define FALLOW_NUMA_H

#include <stddef.h>

#include <fallow/error.h>
#include <fallow/space.h>

/**
 * enum fallow_numa_policy - How a space chooses among nodes.
 * @FALLOW_NUMA_DEFAULT: As the policy that the process inherited, or else the space's default.
 * @FALLOW_NUMA_LOCAL: The allocating thread's node; for old objects, their heap's home node.
 * @FALLOW_NUMA_INTERLEAVE: Page by page over the listed nodes.
 * @FALLOW_NUMA_PREFERRED: The nearest listed node, and any other when that is full.
 * @FALLOW_NUMA_BIND: The nearest listed node, and never an unlisted one.
 */
enum fallow_numa_policy {
	FALLOW_NUMA_DEFAULT,
	FALLOW_NUMA_LOCAL,
	FALLOW_NUMA_INTERLEAVE,
	FALLOW_NUMA_PREFERRED,
	FALLOW_NUMA_BIND,
};

/**
 * enum fallow_numa_state - What placement can do in this process.
 * @FALLOW_NUMA_INACTIVE: Nothing: there is one node, or FALLOW_NUMA is off.
 * @FALLOW_NUMA_FIRST_TOUCH: Pools are kept by node, and a page goes where its first user runs.
 * @FALLOW_NUMA_BINDING: Every policy is in force.
 */
enum fallow_numa_state {
	FALLOW_NUMA_INACTIVE,
	FALLOW_NUMA_FIRST_TOUCH,
	FALLOW_NUMA_BINDING,
};

/**
 * fallow_numa_get_state() - Ask what placement can do.
 * @reason: If not NULL, receives why, as a static phrase.
 *
 * Return: the state.
 */
FALLOW_API enum fallow_numa_state fallow_numa_get_state(const char **reason);

/**
 * fallow_numa_set_policy() - Place the regions that a space takes from now on.
 * @space: The space.
 * @policy: Its policy, which replaces any from FALLOW_NUMA.
 * @nodes: A list as numactl takes it: "0-2,5", "all", "!1" or "+0". NULL for the default and
 *	local policies, and to interleave over all nodes.
 * @error: Receives the cause of a failure. For a node that does not exist it names those that do.
 *
 * Return: 0, -EINVAL, or -ENOSPC if the process has used too many different policies.
 */
FALLOW_API int fallow_numa_set_policy(enum fallow_space space, enum fallow_numa_policy policy,
				      const char *nodes, struct fallow_error *error);

/**
 * fallow_numa_next_node() - List the nodes whose memory the process may use.
 * @node: The previous result, or -1 to begin.
 *
 * Return: the next such node, or -1.
 */
FALLOW_API int fallow_numa_next_node(int node);

/**
 * fallow_numa_used_bytes() - Count a space's memory by the node that it was meant for.
 * @space: The space.
 * @node: The node.
 *
 * Return: bytes in regions in use. An interleaved region counts evenly towards its nodes.
 */
FALLOW_API size_t fallow_numa_used_bytes(enum fallow_space space, int node);

/**
 * fallow_numa_node_of() - Ask the kernel where a page is, without touching it.
 * @address: An address in the page.
 *
 * Return: its node; -ENOENT if it is not resident; or the negative errno of move_pages().
 */
FALLOW_API int fallow_numa_node_of(const void *address);

#endif
