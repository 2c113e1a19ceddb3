// SPDX-License-Identifier: MIT
/* Blocks of which only the first bytes are ever touched, from malloc, calloc or realloc. */
#include <stdlib.h>
#include <string.h>

#include "tools/bench/support/workload.h"

static const char greeting[] = "EHLO localhost";

static char *block_greeted(size_t size)
{
	return memcpy(workload_allocated(malloc(size), size), greeting, sizeof(greeting));
}

static void blocks_check(char *const *blocks, size_t count, const char *expected)
{
	for (size_t i = 0; i < count; i++) {
		if (memcmp(blocks[i], expected, sizeof(greeting)) != 0)
			workload_fail("the start of block %zu is wrong", i);
	}
}

static void use_malloc(char **blocks, size_t count, size_t size)
{
	for (size_t i = 0; i < count; i++)
		blocks[i] = block_greeted(size);
	blocks_check(blocks, count, greeting);
}

/* The allocator cannot assume that the freed blocks are zero, although nearly all of each is. */
static void use_calloc(char **blocks, size_t count, size_t size)
{
	static const char marked[sizeof(greeting)] = "+";

	use_malloc(blocks, count, size);
	for (size_t i = 0; i < count; i++)
		free(blocks[i]);
	for (size_t i = 0; i < count; i++) {
		blocks[i] = workload_allocated(calloc(1, size), size);
		blocks[i][0] = marked[0];
	}
	blocks_check(blocks, count, marked);
}

/* An untouched neighbour keeps each block from doubling where it lies. */
static void use_realloc(char **blocks, size_t count, size_t size)
{
	void **neighbours = workload_map_table(count);

	for (size_t i = 0; i < count; i++) {
		blocks[i] = block_greeted(size);
		neighbours[i] = workload_allocated(malloc(size), size);
		blocks[i] = workload_allocated(realloc(blocks[i], 2 * size), 2 * size);
	}
	blocks_check(blocks, count, greeting);
}

int main(int argc, char **argv)
{
	size_t count, size;
	char **blocks;

	workload_expect_arguments(argc, 3, "malloc|calloc|realloc BLOCKS KIB-EACH");
	count = workload_number(argv[2], 1, UINT32_MAX);
	size = workload_number(argv[3], 1, UINT32_MAX) * KIB;
	blocks = workload_map_table(count);

	if (strcmp(argv[1], "malloc") == 0)
		use_malloc(blocks, count, size);
	else if (strcmp(argv[1], "calloc") == 0)
		use_calloc(blocks, count, size);
	else if (strcmp(argv[1], "realloc") == 0)
		use_realloc(blocks, count, size);
	else
		workload_fail("'%s' is not malloc, calloc or realloc", argv[1]);
	return 0;
}
