// SPDX-License-Identifier: MIT
/*
 * Binary trees of one depth, 1 MiB each, of which one in four replaces a tree in a forest. The
 * program's own work for each byte is the same however large the forest, so any growth in the time
 * for each byte is the collector's.
 */
#include <stdio.h>

#include "tools/bench/support/measure.h"
#include "tree.h"

#define DEPTH 14
#define KEEP_ONE_IN 4

int main(int argc, char **argv)
{
	size_t kept, trees, nodes = 0;
	struct collector_root root;
	struct array *forest;
	uint64_t random = 1;
	int64_t elapsed;

	workload_expect_arguments(argc, 3, "LIMIT_MIB KEPT_TREES TREES");
	kept = workload_number(argv[2], 1, UINT32_MAX);
	trees = workload_number(argv[3], kept, UINT32_MAX);
	run_start(argv[1]);

	root = collector_push(collector_new_array(OBJECT_REFERENCES, kept));
	for (size_t i = 0; i < trees; i++) {
		struct node *tree = tree_build(DEPTH);
		size_t place = i;

		nodes += tree_check(tree, DEPTH);
		if (i >= kept)
			place = workload_random_below(&random, kept * KEEP_ONE_IN);
		forest = collector_get(root);
		if (place < kept)
			collector_store(forest, &forest->elements[place], tree);
	}
	forest = collector_pop(root);
	for (size_t i = 0; i < kept; i++)
		tree_check((struct node *)forest->elements[i], DEPTH);

	elapsed = run_finish();
	measure_report("ns_per_op", (double)elapsed / (double)(nodes * sizeof(struct node)));
	printf("%zu nodes\n", nodes);
	return 0;
}
