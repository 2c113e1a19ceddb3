/* SPDX-License-Identifier: MIT */
/*
 * Passes blocks that are not Fallow's to the C library's own malloc. They come from the copy of it that
 * dlmopen() gives a new namespace, or from a plug-in in a process that may not rebind.
 */
#include <malloc.h>

#include "base/loader/exports.h"
#include "malloc/slow.h"

#define FOREIGN(name) ((typeof(name) *)exports_address(exports_libc(), #name))

static void foreign_free(void *block)
{
	FOREIGN(free)(block);
}

static void *foreign_realloc(void *block, size_t size)
{
	return FOREIGN(realloc)(block, size);
}

static size_t foreign_usable_size(void *block)
{
	return FOREIGN(malloc_usable_size)(block);
}

/* Named by slow.c, weakly, so that it is in force before any constructor has run. */
PRIVATE_API const struct foreign_allocator fallow_foreign_allocator = {
	foreign_free,
	foreign_realloc,
	foreign_usable_size,
};
