/* SPDX-License-Identifier: MIT */
/* The machine's nodes, and what this process may do with them. */
#ifndef FALLOW_NUMA_TOPOLOGY_H
#define FALLOW_NUMA_TOPOLOGY_H

#include <sched.h>

#include <fallow/numa.h>

#include "base/data/span.h"
#include "base/threads/atomic.h"
#include "numa/nodes.h"

/* topology_discover() writes it once. Only the first two fields change later. */
extern struct topology {
	_Atomic(enum fallow_numa_state) state;
	const char *_Atomic reason;
	bool has_libnuma;
	struct nodes all;    /* with or without memory or CPUs */
	struct nodes usable; /* with memory that the cpuset allows */
	enum fallow_numa_policy inherited;
	int inherited_mode; /* the kernel's number for it */
	struct nodes inherited_nodes;
} topology;

enum topology_request {
	TOPOLOGY_AS_FOUND,
	TOPOLOGY_ASKED_FOR, /* by a setting, so the calls may be made under a seccomp filter */
	TOPOLOGY_IGNORED,
};

/* It may enter the loader, so it must not be called from inside malloc or on a service thread. */
void topology_discover(enum topology_request request);

/* Calls mbind(), in the state FALLOW_NUMA_BINDING. Returns 0 or a negative errno. */
int topology_bind(struct span span, int mode, const struct nodes *nodes);

/* Falls back to first touch, because the kernel no longer lets the process bind memory. */
void topology_fall_back(const char *reason);

/* The node that the caller is running on, which may have no memory. */
int topology_current_node(void);

/* The member of @nodes that is nearest to @node. */
int topology_nearest(const struct nodes *nodes, int node);

/* @node's CPUs; none if they are not known. */
cpu_set_t topology_cpus_of(int node);

#endif
