/* SPDX-License-Identifier: MIT */
/*
 * Targets: a policy resolved for a thread on one node, ready for mbind(). The layers above keep a
 * pool for each target in use. Targets never change and are never freed.
 */
#ifndef FALLOW_NUMA_TARGET_H
#define FALLOW_NUMA_TARGET_H

#include "numa/topology.h"

#define TARGETS_MAX 96

struct target {
	uint8_t index;
	uint8_t node_group; /* an index shared by all targets of one node, or 0 without a node */
	int mode;	    /* for mbind() */
	int node; /* where its pages go while there is room; NODE_NONE if they are spread */
	struct nodes nodes;
	cpu_set_t cpus; /* near @node */
};

/* The first is for memory that is left to the kernel: all of it, on a machine with one node. */
extern struct target targets[TARGETS_MAX];
#define TARGET_ANYWHERE (&targets[0])

/* Finds or adds a target. NULL if there are too many. Calls must not overlap. */
const struct target *target_intern(int mode, int node, const struct nodes *nodes);

/* Has @span's future pages go to @target. If the kernel refuses, they go by first touch. */
void target_bind(const struct target *target, struct span span);

/* Whether pages that the calling thread populates for @target end up where they should. */
bool target_is_reached_from_here(const struct target *target);

/* Whether pages for @target may be prepared elsewhere, in a range bound to it, and then moved. */
bool target_allows_staging(const struct target *target);

/* Pins the calling service thread to the CPUs near @target, if there are any and that is allowed. */
void target_attract_thread(const struct target *target);

/* The part of @size bytes in @target that counts towards @node. */
size_t target_share(const struct target *target, size_t size, int node);

#endif
