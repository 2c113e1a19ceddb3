// SPDX-License-Identifier: MIT
/*
 * Grows the heap before the C library's constructor has run, and prints the mode that it has later.
 * It is not linked with Fallow, and knows it only through the preload.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "selftests/harness/heap.h"

#define BLOCK_SIZE (16 * KIB)
#define BLOCKS (HEAP_PAGER_GROWTH / BLOCK_SIZE)

static char *blocks[2][BLOCKS];

static void fill(char **row)
{
	for (size_t i = 0; i < BLOCKS; i++) {
		row[i] = malloc(BLOCK_SIZE);
		ASSERT_NE(NULL, row[i]);
		pattern_fill(row[i], BLOCK_SIZE, i);
	}
}

static void before_constructors(void)
{
	free(realloc(calloc(1, 10), 8 * MIB));
	fill(blocks[0]);
}

__attribute__((used, section(".preinit_array"))) static void (*early)(void) = before_constructors;

__attribute__((destructor)) static void after_main(void)
{
	for (size_t i = 0; i < BLOCKS; i++) {
		ASSERT_TRUE(pattern_holds(blocks[0][i], BLOCK_SIZE, i));
		free(blocks[0][i]);
	}
}

int main(void)
{
	typeof(fallow_stats_read) *stats_read = dlsym(RTLD_DEFAULT, "fallow_stats_read");
	typeof(fallow_pager_mode_name) *mode_name = dlsym(RTLD_DEFAULT, "fallow_pager_mode_name");
	struct fallow_stats stats = { .size = sizeof(stats) };

	fill(blocks[1]);
	(void)EVENTUALLY(stats_read(&stats) == 0 && stats.pager_mode == modes_expected());
	ASSERT_LE(2 * HEAP_PAGER_GROWTH, stats.live_bytes);
	fputs(mode_name(stats.pager_mode), stdout);
	return 0;
}
