// SPDX-License-Identifier: MIT
/* A library whose constructor, which runs under the loader's lock, grows the heap by 32 MiB. */
#include <stdlib.h>
#include <string.h>

#define BLOCK_SIZE 8192

static char *blocks[4096];

__attribute__((constructor)) static void take(void)
{
	for (size_t i = 0; i < sizeof(blocks) / sizeof(blocks[0]); i++) {
		blocks[i] = malloc(BLOCK_SIZE);
		if (!blocks[i])
			abort();
		memset(blocks[i], 1, BLOCK_SIZE);
	}
}

__attribute__((destructor)) static void give_back(void)
{
	for (size_t i = 0; i < sizeof(blocks) / sizeof(blocks[0]); i++)
		free(blocks[i]);
}
