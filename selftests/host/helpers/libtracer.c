// SPDX-License-Identifier: MIT
/* Another preload, which passes calls on to the next definitions as a heap tracer does. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define NEXT(name) ((typeof(name) *)dlsym(RTLD_NEXT, #name))

void *malloc(size_t size)
{
	return NEXT(malloc)(size);
}

void free(void *block)
{
	static typeof(free) *next;

	/* dlsym() may free. */
	if (block && !next)
		next = NEXT(free);
	if (block)
		next(block);
}

void *dlopen(const char *path, int flags)
{
	fputs("traced;", stdout);
	return NEXT(dlopen)(path, flags);
}
