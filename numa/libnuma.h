/* SPDX-License-Identifier: MIT */
/* libnuma, which is opened only on a machine that has several nodes. */
#ifndef FALLOW_NUMA_LIBNUMA_H
#define FALLOW_NUMA_LIBNUMA_H

#include <numa.h>
#include <numaif.h>
#include <stdbool.h>

extern struct libnuma {
	typeof(get_mempolicy) *get_mempolicy;
	typeof(mbind) *mbind;
	typeof(numa_distance) *numa_distance;
	typeof(numa_node_to_cpus) *numa_node_to_cpus;
} libnuma;

/* Enters the loader, so it must not be called from inside malloc or on the pager. */
bool libnuma_open(void);

#endif
