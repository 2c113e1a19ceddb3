// SPDX-License-Identifier: MIT
/* The keys in the table are a run of numbers. */
#include "tools/bench/shared/buckets.h"

#include <inttypes.h>

#include "tools/bench/heap/collector/collector.h"

#define VALUE_WORDS 3

/* It is huge, so it never moves. */
static struct array *buckets;

static uintptr_t *buckets_slot(uint64_t key)
{
	return &buckets->elements[workload_random_below(&key, (uint32_t)buckets->length)];
}

static void buckets_add(uint64_t key)
{
	struct array *value = collector_new_array(OBJECT_WORDS, VALUE_WORDS);
	struct collector_root root;
	struct entry *entry;

	for (size_t i = 0; i < VALUE_WORDS; i++)
		value->elements[i] = key;
	root = collector_push(value);
	entry = collector_new(OBJECT_ENTRY);
	entry->payload = (uintptr_t)collector_pop(root);
	entry->left = *buckets_slot(key);
	entry->key = key;
	collector_store(buckets, buckets_slot(key), entry);
}

static void buckets_drop(uint64_t key)
{
	uintptr_t *link = buckets_slot(key);
	void *owner = buckets;
	struct entry *entry;

	for (; (entry = (struct entry *)*link) && entry->key != key; link = &entry->left)
		owner = entry;
	if (!entry || ((struct array *)entry->payload)->elements[VALUE_WORDS - 1] != key)
		workload_fail("key %" PRIu64 " has been lost", key);
	collector_store(owner, link, (void *)entry->left);
}

void buckets_create(size_t entries)
{
	buckets = collector_get(collector_push(collector_new_array(OBJECT_REFERENCES, entries)));
	for (uint64_t key = 0; key < entries; key++)
		buckets_add(key);
}

void buckets_step(uint64_t first, size_t count)
{
	for (uint64_t step = first; step < first + count; step++) {
		buckets_drop(step);
		buckets_add(step + buckets->length);
	}
}
