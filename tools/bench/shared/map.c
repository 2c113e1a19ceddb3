// SPDX-License-Identifier: MIT
/* A chained hash table, in which each step drops the oldest key and adds a new one. */
#include <inttypes.h>
#include <stdio.h>

#include "tools/bench/heap/collector/collector.h"

#define VALUE_WORDS 3

/* It is huge, so it never moves. */
static struct array *buckets;

static uintptr_t *map_bucket(uint64_t key)
{
	return &buckets->elements[workload_random_below(&key, (uint32_t)buckets->length)];
}

static void map_add(uint64_t key)
{
	struct array *value = collector_new_array(OBJECT_WORDS, VALUE_WORDS);
	struct collector_root root;
	struct entry *entry;

	for (size_t i = 0; i < VALUE_WORDS; i++)
		value->elements[i] = key;
	root = collector_push(value);
	entry = collector_new(OBJECT_ENTRY);
	entry->payload = (uintptr_t)collector_pop(root);
	entry->left = *map_bucket(key);
	entry->key = key;
	collector_store(buckets, map_bucket(key), entry);
}

static void map_drop(uint64_t key)
{
	uintptr_t *link = map_bucket(key);
	void *owner = buckets;
	struct entry *entry;

	for (; (entry = (struct entry *)*link) && entry->key != key; link = &entry->left)
		owner = entry;
	if (!entry || ((struct array *)entry->payload)->elements[VALUE_WORDS - 1] != key)
		workload_fail("key %" PRIu64 " has been lost", key);
	collector_store(owner, link, (void *)entry->left);
}

int main(int argc, char **argv)
{
	size_t entries, steps;

	workload_expect_arguments(argc, 4, "local|shared LIMIT_MIB ENTRIES STEPS");
	entries = workload_number(argv[3], 32 * KIB, INT32_MAX);
	steps = workload_number(argv[4], 0, UINT32_MAX);
	run_start_in(argv[2], argv[1]);

	buckets = collector_get(collector_push(collector_new_array(OBJECT_REFERENCES, entries)));
	for (uint64_t key = 0; key < entries + steps; key++) {
		if (key >= entries)
			map_drop(key - entries);
		map_add(key);
	}
	run_finish();
	collector_report_live();
	printf("%zu steps\n", steps);
	return 0;
}
