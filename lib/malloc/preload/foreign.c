/* SPDX-License-Identifier: MIT */
/*
 * Finds the C library's own malloc. A library loaded with RTLD_DEEPBIND allocates there, and the
 * rest of the program then frees those blocks here.
 */
#include <dlfcn.h>
#include <errno.h>

#include "malloc/slow.h"

/* The version of the C library's first symbols. Other allocators export none, so are passed over. */
#if defined(__x86_64__)
#define FIRST_VERSION "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define FIRST_VERSION "GLIBC_2.17"
#else
#error "name the C library's first symbol version for this architecture"
#endif

/* Looked up when first needed, since few programs ever do and all would pay at their start. */
static void *foreign_find(void *_Atomic *cached, const char *name)
{
	if (!*cached) {
		int saved_errno = errno;

		*cached = dlvsym(RTLD_NEXT, name, FIRST_VERSION);
		errno = saved_errno;
	}
	return *cached;
}

static void foreign_free(void *block)
{
	static void *_Atomic cached;

	((void (*)(void *))foreign_find(&cached, "__libc_free"))(block);
}

static void *foreign_realloc(void *block, size_t size)
{
	static void *_Atomic cached;

	return ((void *(*)(void *, size_t))foreign_find(&cached, "__libc_realloc"))(block, size);
}

static size_t foreign_usable_size(void *block)
{
	static void *_Atomic cached;

	return ((size_t(*)(void *))foreign_find(&cached, "malloc_usable_size"))(block);
}

/* Named by slow.c, weakly, so that it is in force before any constructor has run. */
PRIVATE_API const struct foreign_allocator fallow_foreign_allocator = {
	foreign_free,
	foreign_realloc,
	foreign_usable_size,
};
