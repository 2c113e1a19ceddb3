/* SPDX-License-Identifier: MIT */
/* Reads policies as people write them, in FALLOW_NUMA or through the API. */
#ifndef FALLOW_NUMA_SETTING_H
#define FALLOW_NUMA_SETTING_H

#include "base/space.h"
#include "numa/topology.h"

struct policy {
	enum fallow_numa_policy kind;
	struct nodes nodes;
};

enum topology_request setting_request(const char *text);

/* The rest need the topology. @nodes may be NULL. */
int setting_make_policy(enum fallow_numa_policy kind, const char *nodes, struct policy *policy,
			struct fallow_error *error);

/* Sets the policies of the spaces that @text names. */
int setting_parse(const char *text, struct policy policies[SPACE_COUNT],
		  struct fallow_error *error);

#endif
