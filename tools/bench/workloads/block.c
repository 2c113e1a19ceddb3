// SPDX-License-Identifier: MIT
/* One large block is written from its start to its end, read back and freed. */
#include <stdlib.h>

#include "tools/bench/support/workload.h"

int main(int argc, char **argv)
{
	size_t size, count;
	uint64_t *words;

	workload_expect_arguments(argc, 1, "MIB");
	size = workload_number(argv[1], 1, UINT32_MAX) * MIB;
	count = size / sizeof(*words);
	words = workload_allocated(malloc(size), size);

	for (size_t i = 0; i < count; i++)
		words[i] = ~i;

	/* A prime stride of under a page reaches every page, each at another offset. */
	for (size_t i = 0; i < count; i += 509) {
		if (words[i] != ~i)
			workload_fail("word %zu lost what was written to it", i);
	}
	free(words);
	return 0;
}
