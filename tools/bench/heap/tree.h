/* SPDX-License-Identifier: MIT */
/* Complete binary trees. One of depth 0 is a single node. */
#ifndef BENCH_HEAP_TREE_H
#define BENCH_HEAP_TREE_H

#include "collector/collector.h"

#define TREE_MAX_DEPTH 30

static inline size_t tree_size(size_t depth)
{
	return ((size_t)2 << depth) - 1;
}

/* Children come before their parent, so no store needs a barrier. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static inline struct node *tree_build(size_t depth)
{
	struct collector_root left, right;
	struct node *node;

	if (!depth)
		return collector_new(OBJECT_NODE);
	left = collector_push(tree_build(depth - 1));
	right = collector_push(tree_build(depth - 1));
	node = collector_new(OBJECT_NODE);
	node->right = (uintptr_t)collector_pop(right);
	node->left = (uintptr_t)collector_pop(left);
	return node;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static inline size_t tree_count(const struct node *node)
{
	if (!node->left)
		return 1;
	return 1 + tree_count((struct node *)node->left) + tree_count((struct node *)node->right);
}

/* Returns the number of nodes, or exits if that is wrong. */
static inline size_t tree_check(const struct node *tree, size_t depth)
{
	size_t count = tree_count(tree);

	if (count != tree_size(depth))
		workload_fail("a tree of depth %zu has %zu nodes", depth, count);
	return count;
}

#endif
