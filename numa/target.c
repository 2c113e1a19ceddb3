/* SPDX-License-Identifier: MIT */
/* Targets, and binding memory and threads to them. */
#include "numa/target.h"

#include <numaif.h>
#include <string.h>

#include "base/kernel/inject.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/loader/libc.h"
#include "base/message.h"

#ifndef SYS_set_mempolicy_home_node
#define SYS_set_mempolicy_home_node 450
#endif

struct target targets[TARGETS_MAX];
static uint8_t target_count = 1;

const struct target *target_intern(int mode, int node, const struct nodes *nodes)
{
	struct target wanted = {
		.index = target_count, .mode = mode, .node = node, .nodes = *nodes
	};

	ASSERT(nodes_count(nodes) && (node == NODE_NONE || nodes_has(nodes, node)));
	if (node != NODE_NONE)
		wanted.node_group = target_count;
	for (const struct target *target = &targets[1]; target < &targets[target_count]; target++) {
		if (target->node != node)
			continue;
		if (target->mode == mode && !memcmp(&target->nodes, nodes, sizeof(*nodes)))
			return target;
		wanted.node_group = target->node_group;
	}
	if (target_count == TARGETS_MAX)
		return NULL;
	if (node != NODE_NONE)
		wanted.cpus = topology_cpus_of(node);
	targets[target_count] = wanted;
	return &targets[target_count++];
}

static bool target_may_call_kernel(void)
{
	if (relaxed_load(&topology.state) != FALLOW_NUMA_BINDING)
		return false;
	if (!seccomp_has_tightened())
		return true;
	topology_fall_back("a seccomp filter arrived after the program started");
	return false;
}

void target_bind(const struct target *target, struct span span)
{
	int error;

	if (target == TARGET_ANYWHERE || !target_may_call_kernel())
		return;
	error = inject_failure(INJECT_MBIND) ?: topology_bind(span, target->mode, &target->nodes);
	if (error && error != -ENOMEM)
		topology_fall_back("mbind was refused");
	/* Otherwise the kernel prefers the node of the thread that touches a page. From Linux 5.17. */
	if (!error && target->mode == MPOL_BIND && !seccomp_is_active())
		sys_call(SYS_set_mempolicy_home_node, span.start, span.size, (long)target->node,
			 0L);
}

bool target_is_reached_from_here(const struct target *target)
{
	return relaxed_load(&topology.state) != FALLOW_NUMA_FIRST_TOUCH ||
	       target->node == topology_current_node();
}

bool target_allows_staging(const struct target *target)
{
	/* Interleaving goes by the offset in the mapping, which is fixed for a staging buffer. */
	return target->node != NODE_NONE &&
	       relaxed_load(&topology.state) != FALLOW_NUMA_FIRST_TOUCH;
}

void target_attract_thread(const struct target *target)
{
	cpu_set_t cpus, allowed;

	if (!CPU_COUNT(&target->cpus) || seccomp_has_tightened() ||
	    LIBC(sched_getaffinity)((pid_t)sys_call(SYS_getpid), sizeof(allowed), &allowed))
		return;
	/* If the main thread is kept off this node, the program pins its threads: ignore its mask. */
	CPU_AND(&cpus, &allowed, &target->cpus);
	LIBC(sched_setaffinity)(0, sizeof(cpus), CPU_COUNT(&cpus) ? &cpus : &target->cpus);
}

size_t target_share(const struct target *target, size_t size, int node)
{
	if (target == TARGET_ANYWHERE)
		return node == nodes_next(&topology.usable, NODE_NONE) ? size : 0;
	if (target->node != NODE_NONE)
		return node == target->node ? size : 0;
	return nodes_has(&target->nodes, node) ? size / nodes_count(&target->nodes) : 0;
}
