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

static struct {
	void (*free)(void *block);
	void *(*realloc)(void *block, size_t size);
	size_t (*usable_size)(void *block);
} libc;

/* Not left until it is needed: by then another thread may hold the loader's lock and wait for us. */
__attribute__((constructor)) static void foreign_find(void)
{
	int saved_errno;

	if (libc.usable_size)
		return;
	saved_errno = errno;
	libc.free = dlvsym(RTLD_NEXT, "__libc_free", FIRST_VERSION);
	libc.realloc = dlvsym(RTLD_NEXT, "__libc_realloc", FIRST_VERSION);
	libc.usable_size = dlvsym(RTLD_NEXT, "malloc_usable_size", FIRST_VERSION);
	errno = saved_errno;
}

static void foreign_free(void *block)
{
	foreign_find();
	libc.free(block);
}

static void *foreign_realloc(void *block, size_t size)
{
	foreign_find();
	return libc.realloc(block, size);
}

static size_t foreign_usable_size(void *block)
{
	foreign_find();
	return libc.usable_size(block);
}

/* Named by slow.c, weakly, so that it is in force before any constructor has run. */
PRIVATE_API const struct foreign_allocator fallow_foreign_allocator = {
	foreign_free,
	foreign_realloc,
	foreign_usable_size,
};
