/* SPDX-License-Identifier: MIT */
/* Where threads run and where pages are, by the kernel's word and without Fallow's help. */
#ifndef SELFTESTS_NUMA_SUPPORT_WHERE_H
#define SELFTESTS_NUMA_SUPPORT_WHERE_H

#include "selftests/harness/heap.h"

#define WHERE_NODES 4

/* Pages by node. */
struct spread {
	size_t on[WHERE_NODES];
	size_t total;
};

/* Skips the test unless nodes 0 to @count - 1 exist, and 0 and 1 have both CPUs and memory. */
void where_require_nodes(int count);

/* Moves @thread, or the caller if that is 0, to @node's CPUs. */
void where_run_on(int node, pid_t thread);

void where_add_block(struct spread *spread, const void *block, size_t size);
struct spread where_chain(const struct chain *chain);

/* Like heap_grow(), but slowly enough for the pager to stay ahead. */
struct chain *where_grow(size_t bytes, size_t size);

static inline size_t where_percent(struct spread spread, int node)
{
	return spread.total ? spread.on[node] * 100 / spread.total : 0;
}

#define EXPECT_ON_NODE(node, spread) EXPECT_GE(where_percent(spread, node), 99)

#endif
