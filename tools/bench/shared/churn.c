// SPDX-License-Identifier: MIT
/* Rounds of binary-trees, divided evenly among threads. The first of them is the main thread. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "tools/bench/heap/tree.h"

#define MIN_DEPTH 4

struct worker {
	pthread_t thread;
	size_t index;
	size_t depth;
	size_t rounds;
	size_t nodes;
};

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

static void churn_work(struct worker *worker)
{
	for (size_t round = 0; round < worker->rounds; round++)
		worker->nodes += churn_round(worker->depth);
}

static void *churn_thread(void *data)
{
	struct worker *worker = data;

	collector_enter(worker->index);
	churn_work(worker);
	collector_leave(worker->index);
	return NULL;
}

static void churn_spawn(struct worker *worker)
{
	int error = pthread_create(&worker->thread, NULL, churn_thread, worker);

	if (error)
		workload_fail("cannot start a thread: %s", strerror(error));
}

static void churn_join(void *data)
{
	struct worker *worker = data;

	pthread_join(worker->thread, NULL);
}

int main(int argc, char **argv)
{
	struct worker workers[WORKLOAD_MAX_THREADS];
	size_t threads, depth, rounds, nodes;

	workload_expect_arguments(argc, 5, "local|shared THREADS LIMIT_MIB DEPTH ROUNDS");
	threads = workload_number(argv[2], 1, WORKLOAD_MAX_THREADS);
	depth = workload_number(argv[4], MIN_DEPTH, TREE_MAX_DEPTH);
	rounds = workload_number(argv[5], threads, UINT32_MAX);
	run_start_in(argv[3], argv[1]);

	for (size_t i = threads - 1; i; i--) {
		workers[i] = (struct worker){ .index = i, .depth = depth };
		workers[i].rounds = (rounds + i) / threads;
		churn_spawn(&workers[i]);
	}
	workers[0] = (struct worker){ .depth = depth, .rounds = rounds / threads };
	churn_work(&workers[0]);
	nodes = workers[0].nodes;
	for (size_t i = threads - 1; i; i--) {
		collector_wait(churn_join, &workers[i]);
		nodes += workers[i].nodes;
	}

	run_finish();
	printf("%zu nodes\n", nodes);
	return 0;
}
