// SPDX-License-Identifier: MIT
/* Builds, counts and drops trees of every other depth, beside one of the greatest that stays. */
#include <stdio.h>

#include "tree.h"

#define MIN_DEPTH 4

int main(int argc, char **argv)
{
	struct collector_root kept;
	size_t max_depth, nodes;

	workload_expect_arguments(argc, 2, "LIMIT_MIB DEPTH");
	max_depth = workload_number(argv[2], MIN_DEPTH, TREE_MAX_DEPTH);
	run_start(argv[1]);

	nodes = tree_check(tree_build(max_depth + 1), max_depth + 1);
	kept = collector_push(tree_build(max_depth));
	for (size_t depth = MIN_DEPTH; depth <= max_depth; depth += 2) {
		for (size_t left = (size_t)1 << (max_depth - depth + MIN_DEPTH); left; left--)
			nodes += tree_check(tree_build(depth), depth);
	}
	nodes += tree_check(collector_pop(kept), max_depth);

	run_finish();
	printf("%zu nodes\n", nodes);
	return 0;
}
