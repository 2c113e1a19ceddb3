// SPDX-License-Identifier: MIT
/*
 * GCBench, after Ellis, Kovac and Boehm: trees of several depths are built from the top and from
 * the bottom, beside a tree and an array of numbers that stay.
 */
#include <stdio.h>

#include "tree.h"

#define STRETCH_DEPTH 18
#define KEPT_DEPTH 16
#define MIN_DEPTH 4
#define MAX_DEPTH 16
#define ARRAY_LENGTH 500000

/* Parents come before their children, so every store needs a barrier. Returns where @node went. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static struct node *gcbench_populate(struct node *node, size_t depth)
{
	struct collector_root root;
	struct node *child;

	if (!depth)
		return node;
	root = collector_push(node);
	child = collector_new(OBJECT_NODE);
	node = collector_get(root);
	collector_store(node, &node->left, child);
	child = collector_new(OBJECT_NODE);
	node = collector_get(root);
	collector_store(node, &node->right, child);

	gcbench_populate((struct node *)node->left, depth - 1);
	node = collector_get(root);
	gcbench_populate((struct node *)node->right, depth - 1);
	return collector_pop(root);
}

static struct node *gcbench_build_downwards(size_t depth)
{
	return gcbench_populate(collector_new(OBJECT_NODE), depth);
}

/* Only the last tree of each kind is counted, since the benchmark does not read its trees. */
static size_t gcbench_churn(size_t depth)
{
	size_t trees = 2 * tree_size(STRETCH_DEPTH) / tree_size(depth);
	size_t nodes;

	for (size_t i = 1; i < trees; i++)
		gcbench_build_downwards(depth);
	nodes = tree_check(gcbench_build_downwards(depth), depth);
	for (size_t i = 1; i < trees; i++)
		tree_build(depth);
	return trees * (nodes + tree_check(tree_build(depth), depth));
}

int main(int argc, char **argv)
{
	struct collector_root tree, numbers;
	struct array *array;
	size_t nodes = 0;

	workload_expect_arguments(argc, 1, "LIMIT_MIB");
	run_start(argv[1]);

	tree_build(STRETCH_DEPTH);
	tree = collector_push(gcbench_build_downwards(KEPT_DEPTH));
	array = collector_new_array(OBJECT_WORDS, ARRAY_LENGTH);
	for (size_t i = 0; i < ARRAY_LENGTH / 2; i++)
		array->elements[i] = ~i;
	numbers = collector_push(array);

	for (size_t depth = MIN_DEPTH; depth <= MAX_DEPTH; depth += 2)
		nodes += gcbench_churn(depth);

	array = collector_pop(numbers);
	for (size_t i = 0; i < ARRAY_LENGTH / 2; i++) {
		if (array->elements[i] != ~i)
			workload_fail("element %zu lost what was written to it", i);
	}
	nodes += tree_check(collector_pop(tree), KEPT_DEPTH);

	run_finish();
	printf("%zu nodes\n", nodes);
	return 0;
}
