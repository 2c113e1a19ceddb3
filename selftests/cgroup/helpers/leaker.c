/* SPDX-License-Identifier: MIT */
/* Leaks 512 MiB, slowly enough for a guest's watcher to see it grow. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

static void *volatile sink;

int main(void)
{
	for (int i = 0; i < 512; i++) {
		sink = malloc(MIB);
		if (!sink)
			return EXIT_FAILURE;
		memset(sink, 1, MIB);
		usleep(50000);
	}
	return EXIT_SUCCESS;
}
