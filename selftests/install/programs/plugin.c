// SPDX-License-Identifier: MIT
/* A plug-in that links libfallow.so, for one-pool.c. What its destructor frees must not count at exit. */
#include <stdlib.h>

#include <fallow/fallow.h>

__typeof__(fallow_malloc) plugin_malloc;
__typeof__(fallow_free) plugin_free;
__typeof__(fallow_stats_read) plugin_stats_read;

static void *early, *ballast;

void *plugin_malloc(size_t size)
{
	return fallow_malloc(size);
}

void plugin_free(void *block)
{
	fallow_free(block);
}

int plugin_stats_read(struct fallow_stats *stats)
{
	return fallow_stats_read(stats);
}

__attribute__((constructor)) static void plugin_start(void)
{
	early = fallow_malloc(100);
	ballast = malloc(16 << 20);
}

__attribute__((destructor)) static void plugin_finish(void)
{
	free(early);
	fallow_free(ballast);
}
