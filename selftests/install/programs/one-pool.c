// SPDX-License-Identifier: MIT
/*
 * one-pool [LIBRARY local|global|deep]
 *
 * Checks that malloc() shares its heap with fallow_malloc(), as the program or LIBRARY finds
 * that. It then prints "ready", and exits once its input has ended.
 */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fallow/fallow.h>

#define BLOCK_SIZE 1024
#define BLOCKS (24 * 1024)

/* A plug-in has these under the prefix plugin_. */
#define FIND(name) ((__typeof__(fallow_##name) *)find(#name))

static void *library = RTLD_DEFAULT;
static void *blocks[BLOCKS];

static void *find(const char *name)
{
	char whole[64];
	void *function;

	snprintf(whole, sizeof(whole), "plugin_%s", name);
	function = dlsym(library, whole);
	snprintf(whole, sizeof(whole), "fallow_%s", name);
	if (!function && !(function = dlsym(library, whole)))
		errx(1, "%s", dlerror());
	return function;
}

static void trade_blocks(void)
{
	struct fallow_stats stats = { .size = sizeof(stats) };
	__typeof__(fallow_malloc) *const allocate = FIND(malloc);
	__typeof__(fallow_free) *const release = FIND(free);

	for (size_t i = 0; i < BLOCKS; i++)
		blocks[i] = i % 2 ? malloc(BLOCK_SIZE) : allocate(BLOCK_SIZE);
	if (FIND(stats_read)(&stats) || stats.live_bytes < sizeof(char[BLOCKS][BLOCK_SIZE]))
		errx(1, "only %zu bytes are counted", (size_t)stats.live_bytes);
	for (size_t i = 0; i < BLOCKS / 2; i++)
		(i % 2 ? release : free)(blocks[i]);
}

int main(int argc, char **argv)
{
	int status;

	if (strcmp(program_invocation_name, argv[0]) != 0)
		errx(1, "the C library has lost the program's name");
	if (argc == 3) {
		library = dlopen(argv[1], RTLD_NOW | (*argv[2] == 'g' ? RTLD_GLOBAL : RTLD_LOCAL) |
						  (*argv[2] == 'd' ? RTLD_DEEPBIND : 0));
		if (!library)
			errx(1, "%s", dlerror());
	}
	trade_blocks();
	if (!fork()) {
		trade_blocks();
		_exit(0);
	}
	if (wait(&status) < 0 || status)
		errx(1, "the child has failed");
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
	return 0;
}
