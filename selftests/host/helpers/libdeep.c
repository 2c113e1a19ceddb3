// SPDX-License-Identifier: MIT
/* A plug-in. With RTLD_DEEPBIND it binds to the C library's names first, whatever is preloaded. */
#include <stdlib.h>
#include <string.h>

void *deep_malloc(size_t size);
void deep_free(void *block);

/* The C library allocates this with the program's malloc(). */
__attribute__((constructor)) static void deep_start(void)
{
	free(strdup("from the constructor"));
}

void *deep_malloc(size_t size)
{
	return malloc(size);
}

void deep_free(void *block)
{
	free(block);
}
