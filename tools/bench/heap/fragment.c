// SPDX-License-Identifier: MIT
/*
 * Records of mixed sizes, of which one in four replaces another in a table. The usual size changes
 * with each phase, and about one record in seven outlives the next phase, so that memory is left
 * dotted with survivors between holes of the wrong size.
 */
#include <inttypes.h>
#include <stdio.h>

#include "collector/collector.h"

#define KEEP_ONE_IN 4
#define STEPS_PER_SLOT 8
#define LARGE_ONE_IN 512

/* In words, and even, so that no collector has to round: 32 bytes to 1 KiB, or 4 to 64 KiB. */
static size_t fragment_choose_length(uint64_t *random, size_t phase)
{
	uint32_t least = 2U << phase * 2 % 5;

	if (!workload_random_below(random, LARGE_ONE_IN))
		return 2 * (size_t)(255 + workload_random_below(random, 3840));
	return 2 * (size_t)(least - 1 + workload_random_below(random, least));
}

/* A record is a node whose left child is an array of words. */
static struct node *fragment_new_record(size_t length, uint64_t stamp)
{
	struct array *words = collector_new_array(OBJECT_WORDS, length);
	struct collector_root root;
	struct node *record;

	for (size_t i = 0; i < length; i++)
		words->elements[i] = stamp + i;
	root = collector_push(words);
	record = collector_new(OBJECT_NODE);
	record->left = (uintptr_t)collector_pop(root);
	record->stamp = stamp;
	return record;
}

static uint64_t fragment_check_record(const struct node *record)
{
	const struct array *words;
	size_t last;

	if (!record)
		return 0;
	words = (struct array *)record->left;
	last = words->length - 1;
	if (words->elements[0] != record->stamp || words->elements[last] != record->stamp + last)
		workload_fail("record %" PRIu64 " lost what was written to it", record->stamp);
	return words->elements[last];
}

int main(int argc, char **argv)
{
	uint64_t random = 1, stamp = 0, checksum = 0;
	struct collector_root root;
	size_t slots, phases;
	struct array *table;

	workload_expect_arguments(argc, 3, "LIMIT_MIB SLOTS PHASES");
	slots = workload_number(argv[2], 1, INT32_MAX / STEPS_PER_SLOT);
	phases = workload_number(argv[3], 1, INT32_MAX / 2);
	run_start(argv[1]);

	root = collector_push(collector_new_array(OBJECT_REFERENCES, slots));
	for (size_t phase = 0; phase < phases; phase++) {
		for (size_t step = 0; step < slots * STEPS_PER_SLOT; step++) {
			size_t length = fragment_choose_length(&random, phase);
			struct node *record = fragment_new_record(length, ++stamp);
			size_t slot = workload_random_below(&random, slots * KEEP_ONE_IN);

			if (slot >= slots)
				continue;
			table = collector_get(root);
			checksum += fragment_check_record((struct node *)table->elements[slot]);
			collector_store(table, &table->elements[slot], record);
		}
	}
	table = collector_pop(root);
	for (size_t slot = 0; slot < slots; slot++)
		checksum += fragment_check_record((struct node *)table->elements[slot]);

	run_finish();
	printf("%" PRIu64 " records, checksum %" PRIu64 "\n", stamp, checksum);
	return 0;
}
