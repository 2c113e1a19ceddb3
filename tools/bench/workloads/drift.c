// SPDX-License-Identifier: MIT
/* A cache's entries are replaced at random, while the size of new ones creeps up by eighths. */
#include "tools/bench/support/object.h"

#define SMALLEST 64
#define LARGEST 2048
/* For each entry and size. About one entry in seven outlives a size. */
#define REPLACEMENTS 2

int main(int argc, char **argv)
{
	struct object_maker maker = { .random = 1 };
	struct object **entries;
	uint32_t count;

	workload_expect_arguments(argc, 1, "ENTRIES");
	count = (uint32_t)workload_number(argv[1], 1, UINT32_MAX);
	entries = workload_map_table(count);

	for (uint32_t size = SMALLEST; size <= LARGEST; size += size / 8) {
		for (size_t i = 0; i < (size_t)count * REPLACEMENTS; i++) {
			uint32_t victim = workload_random_below(&maker.random, count);

			object_delete(&maker, entries[victim]);
			entries[victim] = object_new_sized(&maker, size);
		}
	}
	object_delete_all(&maker, entries, count);
	object_check_balance(maker.balance);
	return 0;
}
