// SPDX-License-Identifier: MIT
/* Each phase fills memory with objects twice as large as the last one's, and keeps a random few. */
#include "tools/bench/support/object.h"

#define SMALLEST 16
#define LARGEST 4096
#define KEEP_ONE_IN 100

int main(int argc, char **argv)
{
	struct object_maker maker = { .random = 1 };
	size_t phase_bytes, kept_count = 0;
	struct object **objects, **kept;

	workload_expect_arguments(argc, 1, "MIB-A-PHASE");
	phase_bytes = workload_number(argv[1], 1, UINT32_MAX) * MIB;
	objects = workload_map_table(phase_bytes / SMALLEST);
	kept = workload_map_table(2 * phase_bytes / SMALLEST);

	for (uint32_t size = SMALLEST; size <= LARGEST; size *= 2) {
		size_t count = phase_bytes / size;

		for (size_t i = 0; i < count; i++)
			objects[i] = object_new_sized(&maker, size);
		for (size_t i = 0; i < count; i++) {
			if (workload_random_below(&maker.random, KEEP_ONE_IN))
				object_delete(&maker, objects[i]);
			else
				kept[kept_count++] = objects[i];
		}
	}
	object_delete_all(&maker, kept, kept_count);
	object_check_balance(maker.balance);
	return 0;
}
