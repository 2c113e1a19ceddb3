/* SPDX-License-Identifier: MIT */
/* Leaks 512 MiB. After the first 16 it waits until the file that its argument names is not empty. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

static void *volatile sink;

int main(int argc, char **argv)
{
	struct stat status;

	for (int i = 0; i < 512; i++) {
		sink = malloc(MIB);
		if (!sink)
			return EXIT_FAILURE;
		memset(sink, 1, MIB);
		while (i == 16 && argc > 1 && (stat(argv[1], &status) || !status.st_size))
			usleep(10000);
	}
	return EXIT_SUCCESS;
}
