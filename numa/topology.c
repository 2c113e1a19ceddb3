/* SPDX-License-Identifier: MIT */
/* Finds the machine's nodes. With one node that opens no file and no library. */
#include "numa/topology.h"

#include <limits.h>
#include <numa.h>
#include <numaif.h>
#include <string.h>

#include "base/files/io.h"
#include "base/kernel/proc.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/loader/libc.h"
#include "base/loader/library.h"
#include "base/port/port.h"

/* Newer than some headers. */
#define MODE_PREFERRED_MANY 5
#define MODE_RELATIVE_NODES (1 << 14)
#define MODE_MASK 0xff

#define CPUS_MAX 8192

struct topology topology;

/* Opened only with several nodes. Linking it would run its constructor, which allocates, in every host. */
static struct {
	typeof(get_mempolicy) *get_mempolicy;
	typeof(mbind) *mbind;
	typeof(numa_distance) *numa_distance;
	typeof(numa_node_to_cpus) *numa_node_to_cpus;
} libnuma;

static bool topology_open_libnuma(void)
{
	return !LIBRARY_OPEN("libnuma.so.1", NULL, LIBRARY_IMPORT(libnuma, get_mempolicy),
			     LIBRARY_IMPORT(libnuma, mbind), LIBRARY_IMPORT(libnuma, numa_distance),
			     LIBRARY_IMPORT(libnuma, numa_node_to_cpus));
}

static void topology_set_state(enum fallow_numa_state state, const char *reason)
{
	relaxed_store(&topology.reason, reason);
	relaxed_store(&topology.state, state);
}

void topology_fall_back(const char *reason)
{
	topology_set_state(FALLOW_NUMA_FIRST_TOUCH, reason);
}

static NOINLINE void topology_read_list(const char *path, const char *key, struct nodes *nodes)
{
	char text[8 * KIB];
	char *list =
		io_read_text(path, text, sizeof(text)) ? NULL : (char *)proc_find_line(text, key);

	if (!list || nodes_parse(strsep(&list, "\n"), NULL, nodes, NULL))
		*nodes = (struct nodes){ { 1 } };
}

/* The nth bit of a relative mask stands for the nth usable node, modulo their number. */
static struct nodes topology_from_relative(const struct nodes *relative)
{
	struct nodes nodes = { 0 };

	nodes_for_each(index, relative)
		nodes_add(&nodes,
			  nodes_nth(&topology.usable, index % (int)nodes_count(&topology.usable)));
	return nodes;
}

static void topology_read_inherited(void)
{
	int mode = MPOL_DEFAULT;

	libnuma.get_mempolicy(&mode, topology.inherited_nodes.words, NODES_MAX + 1, NULL, 0);
	topology.inherited_mode = mode & MODE_MASK;
	if (mode & MODE_RELATIVE_NODES)
		topology.inherited_nodes = topology_from_relative(&topology.inherited_nodes);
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

void topology_discover(enum topology_request request)
{
	const bool may_call = request == TOPOLOGY_ASKED_FOR || !seccomp_is_active();
	const bool answered = may_call && !sys_call(SYS_get_mempolicy, NULL, topology.usable.words,
						    NODES_MAX + 1, NULL, MPOL_F_MEMS_ALLOWED);

	if (!answered)
		topology_read_list("/proc/self/status", "Mems_allowed_list:", &topology.usable);

	if (nodes_count(&topology.usable) == 1 || request == TOPOLOGY_IGNORED) {
		topology_set_state(FALLOW_NUMA_INACTIVE, request == TOPOLOGY_IGNORED ?
								 "FALLOW_NUMA is off" :
								 "the process has one node");
		return;
	}
	/* Not from libnuma's variable, which stays empty if the host has its own copy of it. */
	topology_read_list("/sys/devices/system/node/online", "", &topology.all);
	nodes_for_each(node, &topology.usable)
		nodes_add(&topology.all, node);
	if (!answered) {
		topology_fall_back(may_call ? "get_mempolicy was refused" :
					      "a seccomp filter might kill on mbind");
	} else if (!topology_open_libnuma()) {
		topology_fall_back("libnuma.so.1 could not be loaded");
	} else {
		topology.has_libnuma = true;
		topology_read_inherited();
		topology_set_state(FALLOW_NUMA_BINDING, "the process has several nodes");
	}
}

int topology_bind(struct span span, int mode, const struct nodes *nodes)
{
	const int saved_errno = errno;
	int error = 0;

	/* Under mlockall() the pages are there already, and must move. */
	if (libnuma.mbind(span.start, span.size, mode, nodes->words, NODES_MAX + 1, MPOL_MF_MOVE))
		error = -errno;
	errno = saved_errno;
	return error;
}

#ifdef __x86_64__
#define GETCPU_ENTERS_KERNEL false
#else
#define GETCPU_ENTERS_KERNEL true
#endif

int topology_current_node(void)
{
	/* Each CPU's node plus one, or 0 if it is not yet known. */
	static _Atomic uint16_t known[CPUS_MAX];
	unsigned int cpu = (unsigned int)LIBC(sched_getcpu)() % CPUS_MAX, node = 0;

	if (likely(relaxed_load(&known[cpu])))
		return relaxed_load(&known[cpu]) - 1;
	if (GETCPU_ENTERS_KERNEL && seccomp_is_expected())
		return nodes_next(&topology.usable, NODE_NONE);
	if (!port_get_cpu(&cpu, &node))
		relaxed_store(&known[cpu % CPUS_MAX], (uint16_t)(node % NODES_MAX + 1));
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
	/* libnuma refuses a mask that is shorter than the kernel's. */
	cpu_set_t cpus[CPUS_MAX / CPU_SETSIZE] = { 0 };
	struct bitmask mask = { sizeof(cpus) * CHAR_BIT, (unsigned long *)cpus };

	if (topology.has_libnuma)
		libnuma.numa_node_to_cpus(node, &mask);
	return cpus[0];
}
