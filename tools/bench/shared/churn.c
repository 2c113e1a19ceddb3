// SPDX-License-Identifier: MIT
/* Rounds of binary-trees, divided evenly among threads. The first of them is the main thread. */
#include <stdio.h>

#include "tools/bench/heap/tree.h"
#include "tools/bench/shared/workers.h"

#define MIN_DEPTH 4

static size_t round_depth, rounds;

static size_t churn_round(size_t max_depth)
{
	size_t trees = (size_t)1 << max_depth;
	size_t nodes = tree_check(tree_build(max_depth + 1), max_depth + 1);
	struct collector_root kept = collector_push(tree_build(max_depth));

	for (size_t depth = MIN_DEPTH; depth <= max_depth; depth += 2, trees /= 4) {
		for (size_t i = 0; i < trees; i++) {
			nodes += tree_check(tree_build(depth), depth);
			collector_poll();
		}
	}
	return nodes + tree_check(collector_pop(kept), max_depth);
}

static size_t churn_work(size_t index, size_t threads)
{
	size_t nodes = 0;

	for (size_t left = (rounds + index) / threads; left; left--)
		nodes += churn_round(round_depth);
	return nodes;
}

int main(int argc, char **argv)
{
	size_t threads, nodes;

	workload_expect_arguments(argc, 5, "local|shared THREADS LIMIT_MIB DEPTH ROUNDS");
	threads = workload_number(argv[2], 1, WORKLOAD_MAX_THREADS);
	round_depth = workload_number(argv[4], MIN_DEPTH, TREE_MAX_DEPTH);
	rounds = workload_number(argv[5], threads, UINT32_MAX);
	run_start_in(argv[3], argv[1]);

	nodes = workers_run(churn_work, threads);
	run_finish();
	printf("%zu nodes\n", nodes);
	return 0;
}
