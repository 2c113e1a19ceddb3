/* SPDX-License-Identifier: MIT */
/* A plugin that leaks as it is loaded, and when it is called. */
#include <stdlib.h>

#define MIB ((size_t)1 << 20)

void plugin_leak(void);

static void *volatile sink;

__attribute__((constructor)) static void plugin_start(void)
{
	sink = malloc(16 * MIB);
}

void plugin_leak(void)
{
	sink = malloc(32 * MIB);
}
