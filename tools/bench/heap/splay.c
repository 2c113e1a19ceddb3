// SPDX-License-Identifier: MIT
/*
 * A splay tree whose entries each own a small tree. Every step looks a random key up, which rewires
 * old entries all along its path, and then removes the key if it was there or adds it if not.
 */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

#include "tree.h"

#define PAYLOAD_DEPTH 2

struct splay {
	/* An entry whose left child is the tree. */
	struct collector_root anchor;
	uint64_t random;
	uint64_t checksum;
	uint32_t keys;
	size_t count;
};

static struct entry *splay_left(const struct entry *entry)
{
	return (struct entry *)entry->left;
}

static struct entry *splay_right(const struct entry *entry)
{
	return (struct entry *)entry->right;
}

static void splay_set_left(struct entry *owner, const struct entry *value)
{
	collector_store(owner, &owner->left, value);
}

static void splay_set_right(struct entry *owner, const struct entry *value)
{
	collector_store(owner, &owner->right, value);
}

/*
 * Splays from the top down, and returns the new root: @key's entry or a neighbour of it. The lesser
 * entries gather on @anchor's right and the greater on its left.
 */
static struct entry *splay_to_root(struct entry *anchor, struct entry *top, uint64_t key)
{
	struct entry *lesser = anchor, *greater = anchor, *child;

	while (key != top->key) {
		if (key < top->key) {
			child = splay_left(top);
			if (child && key < child->key) {
				splay_set_left(top, splay_right(child));
				splay_set_right(child, top);
				top = child;
			}
			if (!top->left)
				break;
			splay_set_left(greater, top);
			greater = top;
			top = splay_left(top);
		} else {
			child = splay_right(top);
			if (child && key > child->key) {
				splay_set_right(top, splay_left(child));
				splay_set_left(child, top);
				top = child;
			}
			if (!top->right)
				break;
			splay_set_right(lesser, top);
			lesser = top;
			top = splay_right(top);
		}
	}
	splay_set_right(lesser, splay_left(top));
	splay_set_left(greater, splay_right(top));
	splay_set_left(top, splay_right(anchor));
	splay_set_right(top, splay_left(anchor));
	splay_set_left(anchor, top);
	splay_set_right(anchor, NULL);
	return top;
}

static uint64_t splay_check_entry(const struct entry *entry)
{
	const struct node *payload = (struct node *)entry->payload;

	tree_check(payload, PAYLOAD_DEPTH);
	if (payload->stamp != entry->stamp)
		workload_fail("key %" PRIu64 " has another's payload", entry->key);
	return entry->stamp;
}

/* The tree has just been splayed at @key. */
static void splay_add(struct splay *splay, uint64_t key, uint64_t stamp)
{
	struct collector_root root = collector_push(tree_build(PAYLOAD_DEPTH));
	struct entry *entry = collector_new(OBJECT_ENTRY);
	struct node *payload = collector_pop(root);
	struct entry *anchor = collector_get(splay->anchor);
	struct entry *top = splay_left(anchor);

	payload->stamp = stamp;
	entry->payload = (uintptr_t)payload;
	entry->key = key;
	entry->stamp = stamp;
	if (top && key < top->key) {
		entry->left = top->left;
		entry->right = (uintptr_t)top;
		splay_set_left(top, NULL);
	} else if (top) {
		entry->left = (uintptr_t)top;
		entry->right = top->right;
		splay_set_right(top, NULL);
	}
	splay_set_left(anchor, entry);
	splay->count++;
}

static void splay_remove(struct splay *splay, struct entry *anchor, const struct entry *top)
{
	splay->checksum += splay_check_entry(top);
	if (top->left)
		splay_set_right(splay_to_root(anchor, splay_left(top), top->key), splay_right(top));
	else
		splay_set_left(anchor, splay_right(top));
	splay->count--;
}

static void splay_step(struct splay *splay, uint64_t stamp, bool may_remove)
{
	uint64_t key = workload_random_below(&splay->random, splay->keys);
	struct entry *anchor = collector_get(splay->anchor);
	struct entry *top = splay_left(anchor);

	if (top)
		top = splay_to_root(anchor, top, key);
	if (!top || top->key != key)
		splay_add(splay, key, stamp);
	else if (may_remove)
		splay_remove(splay, anchor, top);
}

/* Counts the entries, whose keys must be in order from @least to just under @bound. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static size_t splay_check(const struct entry *entry, uint64_t least, uint64_t bound)
{
	if (!entry)
		return 0;
	if (entry->key < least || entry->key >= bound)
		workload_fail("key %" PRIu64 " is out of order", entry->key);
	splay_check_entry(entry);
	return 1 + splay_check(splay_left(entry), least, entry->key) +
	       splay_check(splay_right(entry), entry->key + 1, bound);
}

int main(int argc, char **argv)
{
	struct splay splay = { .random = 1 };
	size_t entries, steps;
	uint64_t stamp = 0;

	workload_expect_arguments(argc, 3, "LIMIT_MIB ENTRIES STEPS");
	entries = workload_number(argv[2], 1, INT32_MAX / 2);
	steps = workload_number(argv[3], 0, INT32_MAX);
	/* Additions and removals balance when half of the keys are present. */
	splay.keys = 2 * entries;
	run_start(argv[1]);

	splay.anchor = collector_push(collector_new(OBJECT_ENTRY));
	while (splay.count < entries)
		splay_step(&splay, ++stamp, false);
	while (steps--)
		splay_step(&splay, ++stamp, true);
	if (splay_check(splay_left(collector_pop(splay.anchor)), 0, splay.keys) != splay.count)
		workload_fail("the tree does not have its %zu entries", splay.count);

	run_finish();
	printf("%zu entries, checksum %" PRIu64 "\n", splay.count, splay.checksum);
	return 0;
}
