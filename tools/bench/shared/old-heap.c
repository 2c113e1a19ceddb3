// SPDX-License-Identifier: MIT
/*
 * A forest that is built and collected before the clocks start. Each step then builds and drops
 * 1 MiB of trees, and replaces some of the forest's leaves, chosen at random, with new ones.
 */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

#include "tools/bench/heap/tree.h"

/* A tree of this depth takes 4 KiB. */
#define DEPTH 6
#define TREES_PER_MIB 256

struct forest {
	struct collector_root trees;
	size_t count;
	bool needs_barrier;
	uint64_t random;
	/* What the stamps of its leaves should add up to. */
	uint64_t stamps;
};

static void forest_store(const struct forest *forest, void *object, uintptr_t *slot, void *value)
{
	if (forest->needs_barrier)
		collector_store(object, slot, value);
	else
		*slot = (uintptr_t)value;
}

static void forest_plant(struct forest *forest)
{
	forest->trees = collector_push(collector_new_array(OBJECT_REFERENCES, forest->count));
	for (size_t i = 0; i < forest->count; i++) {
		struct node *tree = tree_build(DEPTH);
		struct array *trees = collector_get(forest->trees);

		forest_store(forest, trees, &trees->elements[i], tree);
	}
	if (fallow_collect(collector.thread, FALLOW_COLLECT_OLD))
		workload_fail("cannot collect");
}

static void forest_replace_leaf(struct forest *forest)
{
	struct node *leaf = collector_new(OBJECT_NODE), *parent = NULL;
	struct array *trees = collector_get(forest->trees);
	uintptr_t *slot = &trees->elements[workload_random_below(&forest->random, forest->count)];
	uint32_t path = workload_random(&forest->random);

	for (size_t level = 0; level < DEPTH; level++) {
		parent = (struct node *)*slot;
		slot = path >> level & 1 ? &parent->left : &parent->right;
	}
	leaf->stamp = path;
	forest->stamps += leaf->stamp - ((struct node *)*slot)->stamp;
	forest_store(forest, parent, slot, leaf);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static uint64_t forest_add_stamps(const struct node *node)
{
	if (!node->left)
		return node->stamp;
	return forest_add_stamps((struct node *)node->left) +
	       forest_add_stamps((struct node *)node->right);
}

static void forest_check(const struct forest *forest)
{
	const struct array *trees = collector_get(forest->trees);
	uint64_t stamps = 0;

	for (size_t i = 0; i < forest->count; i++) {
		tree_check((struct node *)trees->elements[i], DEPTH);
		stamps += forest_add_stamps((struct node *)trees->elements[i]);
	}
	if (stamps != forest->stamps)
		workload_fail("the forest has lost a leaf that was stored into it");
}

int main(int argc, char **argv)
{
	struct forest forest = { .random = 1 };
	size_t steps, stores, nodes = 0;

	workload_expect_arguments(argc, 5, "local|barrier-free LIMIT_MIB OLD_MIB STEPS STORES");
	forest.count = workload_number(argv[3], 1, UINT32_MAX / TREES_PER_MIB) * TREES_PER_MIB;
	steps = workload_number(argv[4], 1, UINT32_MAX);
	stores = workload_number(argv[5], 0, UINT32_MAX);
	forest.needs_barrier = run_start_in(argv[2], argv[1]) != RUN_BARRIER_FREE;
	forest_plant(&forest);

	run_restart();
	while (steps--) {
		for (size_t i = 0; i < TREES_PER_MIB; i++)
			nodes += tree_check(tree_build(DEPTH), DEPTH);
		for (size_t i = 0; i < stores; i++)
			forest_replace_leaf(&forest);
	}
	run_finish();

	forest_check(&forest);
	printf("%zu nodes, stamps %" PRIu64 "\n", nodes, forest.stamps);
	return 0;
}
