// SPDX-License-Identifier: MIT
/* A user of the installed library, in both C11 and C++17. It prints the library's version. */
#include <stdio.h>
#include <string.h>

#include <fallow/fallow.h>

#define BLOCK_SIZE ((size_t)32 << 20)

int main(void)
{
	static struct fallow_stats stats;
	void *block = fallow_malloc(BLOCK_SIZE);

	if (!block)
		return 1;
	memset(block, 1, BLOCK_SIZE);
	stats.size = sizeof(stats);
	if (fallow_stats_read(&stats) || stats.live_bytes < BLOCK_SIZE)
		return 2;
	fallow_free(block);
	puts(fallow_version());
	return 0;
}
