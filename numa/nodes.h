/* SPDX-License-Identifier: MIT */
/* Sets of nodes, and the lists in which people and the kernel write them. */
#ifndef FALLOW_NUMA_NODES_H
#define FALLOW_NUMA_NODES_H

#include <stdbool.h>

#include <fallow/error.h>

/* The most that Linux can be built for. */
#define NODES_MAX 1024
#define NODES_WORD_BITS 64
#define NODE_NONE (-1)

/* Laid out as the kernel's masks are. */
struct nodes {
	unsigned long words[NODES_MAX / NODES_WORD_BITS];
};

static inline bool nodes_has(const struct nodes *nodes, int node)
{
	return node >= 0 && node < NODES_MAX &&
	       (nodes->words[node / NODES_WORD_BITS] >> node % NODES_WORD_BITS & 1);
}

static inline void nodes_add(struct nodes *nodes, int node)
{
	nodes->words[node / NODES_WORD_BITS] |= 1UL << node % NODES_WORD_BITS;
}

/* The lowest member above @node, or NODE_NONE. */
int nodes_next(const struct nodes *nodes, int node);

#define nodes_for_each(node, nodes)                                        \
	for (int node = nodes_next(nodes, NODE_NONE); (node) != NODE_NONE; \
	     (node) = nodes_next(nodes, node))

/* The member that has @index others below it, or NODE_NONE. */
int nodes_nth(const struct nodes *nodes, int index);

unsigned int nodes_count(const struct nodes *nodes);

/*
 * Parses a list as numactl does, choosing among @valid; or, if that is NULL, a plain list of any
 * numbers. libnuma's own parser prints its errors, and is not loaded on a machine with one node.
 */
int nodes_parse(const char *text, const struct nodes *valid, struct nodes *nodes,
		struct fallow_error *error);

#endif
