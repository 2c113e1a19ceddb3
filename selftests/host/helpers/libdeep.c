// SPDX-License-Identifier: MIT
/* Opened with RTLD_DEEPBIND, this library calls glibc's own malloc whatever is preloaded. */
#include <malloc.h>

void *deep_malloc(size_t size);
size_t deep_in_use(void);

void *deep_malloc(size_t size)
{
	return malloc(size);
}

size_t deep_in_use(void)
{
	struct mallinfo2 info = mallinfo2();

	return info.uordblks + info.hblkhd;
}
