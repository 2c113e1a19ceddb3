/* SPDX-License-Identifier: MIT */
/* Finds the machine's nodes. On one node that takes a single system call. */
#include "numa/topology.h"

#include <limits.h>

#include "base/seccomp.h"
#include "base/sys.h"
#include "numa/libnuma.h"

/* Newer than some headers. The flags above the mode are not needed. */
#define MODE_PREFERRED_MANY 5
#define MODE_WEIGHTED_INTERLEAVE 6
#define MODE_MASK 0xff

struct topology topology;

static void topology_set_state(enum fallow_numa_state state, const char *reason)
{
	relaxed_store(&topology.reason, reason);
	relaxed_store(&topology.state, state);
}

void topology_fall_back(const char *reason)
{
	topology_set_state(FALLOW_NUMA_FIRST_TOUCH, reason);
}

static NOINLINE void topology_read_list(const char *path, struct nodes *nodes)
{
	char text[KIB];

	if (sys_read_text(path, text, sizeof(text)) || nodes_parse(text, NULL, nodes, NULL))
		*nodes = (struct nodes){ { 1 } };
}

static void topology_read_inherited(void)
{
	int mode = MPOL_DEFAULT;

	libnuma.get_mempolicy(&mode, topology.inherited_nodes.words, NODES_MAX + 1, NULL, 0);
	topology.inherited_mode = mode & MODE_MASK;
	for (size_t i = 0; i < ARRAY_SIZE(topology.usable.words); i++)
		topology.inherited_nodes.words[i] &= topology.usable.words[i];

	if (topology.inherited_mode == MPOL_DEFAULT)
		topology.inherited = FALLOW_NUMA_DEFAULT;
	else if (!nodes_count(&topology.inherited_nodes))
		topology.inherited = FALLOW_NUMA_LOCAL;
	else if (topology.inherited_mode == MPOL_BIND)
		topology.inherited = FALLOW_NUMA_BIND;
	else if (topology.inherited_mode == MPOL_PREFERRED ||
		 topology.inherited_mode == MODE_PREFERRED_MANY)
		topology.inherited = FALLOW_NUMA_PREFERRED;
	else
		topology.inherited = FALLOW_NUMA_INTERLEAVE;
}

static void topology_read_through_libnuma(void)
{
	const struct bitmask *all = *libnuma.numa_nodes_ptr;

	topology.all = topology.usable;
	for (size_t i = 0; i < size_min(all->size, NODES_MAX) / NODES_WORD_BITS; i++)
		topology.all.words[i] |= all->maskp[i];
	sched_getaffinity(0, sizeof(topology.allowed_cpus), &topology.allowed_cpus);
	topology_read_inherited();
}

void topology_discover(enum topology_wish wish)
{
	const bool may_call = wish == TOPOLOGY_ASKED_FOR || !seccomp_is_active();
	const bool answered = may_call && !sys_call(SYS_get_mempolicy, NULL, topology.usable.words,
						    NODES_MAX + 1, NULL, MPOL_F_MEMS_ALLOWED);

	if (!answered)
		topology_read_list("/sys/devices/system/node/has_memory", &topology.usable);

	if (nodes_count(&topology.usable) == 1) {
		topology_set_state(FALLOW_NUMA_INACTIVE, "the process has one node");
	} else if (wish == TOPOLOGY_IGNORED) {
		topology_set_state(FALLOW_NUMA_INACTIVE, "FALLOW_NUMA is off");
	} else if (answered && libnuma_open()) {
		topology.has_libnuma = true;
		topology_read_through_libnuma();
		topology_set_state(FALLOW_NUMA_BINDING, "the process has several nodes");
	} else {
		topology_read_list("/sys/devices/system/node/online", &topology.all);
		if (!may_call)
			topology_fall_back("a seccomp filter might kill on mbind");
		else
			topology_fall_back(answered ? "libnuma.so.1 could not be loaded" :
						      "get_mempolicy was refused");
	}
}

int topology_current_node(void)
{
	unsigned int node = 0;

	getcpu(NULL, &node);
	return (int)(node % NODES_MAX);
}

int topology_nearest(const struct nodes *nodes, int node)
{
	int nearest = nodes_next(nodes, NODE_NONE);
	int least = INT_MAX;

	if (nodes_has(nodes, node))
		return node;
	nodes_for_each(other, nodes) {
		int distance = topology.has_libnuma ? libnuma.numa_distance(node, other) : 0;

		if (distance < least) {
			least = distance;
			nearest = other;
		}
	}
	return nearest;
}

cpu_set_t topology_cpus_of(int node)
{
	/* libnuma refuses a mask that is shorter than the kernel's, which has at most 8,192 bits. */
	cpu_set_t cpus[8] = { 0 };
	struct bitmask mask = { sizeof(cpus) * CHAR_BIT, (unsigned long *)cpus };

	if (topology.has_libnuma)
		libnuma.numa_node_to_cpus(node, &mask);
	CPU_AND(&cpus[0], &cpus[0], &topology.allowed_cpus);
	return cpus[0];
}
