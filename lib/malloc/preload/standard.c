/* SPDX-License-Identifier: MIT */
/* The allocation functions of C, POSIX and Linux, with the C library's edge cases. */
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/loader/startup.h"
#include "base/port/port.h"
#include "dump/ending.h"
#include "malloc/fast.h"
#include "malloc/preload/export.h"
#include "malloc/preload/standard.h"
#include "malloc/threads.h"
#include "numa/policy.h"
#include "preload/rebind.h"
#include "service/service.h"
#include "uffd/mode.h"

/* C23's, which the C library may not declare yet. */
void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);

PRIVATE_API const char fallow_foreign_allocator = 1;

STARTUP_MALLOC static void standard_init(void)
{
	fallow_announce();
	fallow_numa_start();
	fallow_threads_start_sampling();
	fallow_service_prepare();
}

EXPORT void *malloc(size_t size)
{
	return fast_malloc(size, CALLER);
}

EXPORT void free(void *block)
{
	fast_free(block, CALLER);
}

EXPORT void free_sized(void *block, UNUSED size_t size)
{
	standard_release(block, CALLER);
}

EXPORT void free_aligned_sized(void *block, UNUSED size_t alignment, UNUSED size_t size)
{
	standard_release(block, CALLER);
}

EXPORT void *calloc(size_t count, size_t size)
{
	return fast_calloc(fast_product(count, size), CALLER);
}

static ALWAYS_INLINE size_t standard_new_size(size_t size)
{
	return PORT_REALLOC_FREES_FOR_ZERO ? size : size_max(size, 1);
}

EXPORT void *realloc(void *block, size_t size)
{
	return fast_realloc(block, standard_new_size(size), CALLER);
}

EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
	const size_t product = fast_product(count, size);

	if (likely(STANDARD_IS_OWN(realloc)))
		return fast_realloc(block, standard_new_size(product), CALLER);
	if (product != SIZE_MAX)
		return realloc(block, product);
	errno = ENOMEM;
	return NULL;
}

/* An alignment that is not a power of two is rounded up to one. */
static void *standard_memalign(size_t alignment, size_t size, struct caller caller)
{
	if (alignment <= BLOCK_ALIGNMENT)
		return fast_malloc(size, caller);
	if (alignment > SIZE_MAX / 2 + 1) {
		errno = EINVAL;
		return NULL;
	}
	return fast_aligned((size_t)2 << size_log2(alignment - 1), size, caller);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	return standard_memalign(alignment, size, CALLER);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	if (PORT_ALIGNED_ALLOC_IS_STRICT && !fast_is_power_of_two(alignment)) {
		errno = EINVAL;
		return NULL;
	}
	return standard_memalign(alignment, size, CALLER);
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size)
{
	void *block;

	if (!fast_is_power_of_two(alignment) || alignment < sizeof(void *))
		return EINVAL;
	block = fast_aligned(alignment, size, CALLER);
	if (!block)
		return ENOMEM;
	*result = block;
	return 0;
}

/* Such a block is always whole pages, so it serves for pvalloc() too. */
EXPORT void *valloc(size_t size)
{
	return standard_memalign(geometry_page(),
				 size <= REGION_SIZE_MAX ? align_up(size, geometry_page()) : size,
				 CALLER);
}

EXPORT size_t malloc_usable_size(void *block)
{
	return fast_usable_size(block);
}

STANDARD_DEFINE_OWN(malloc);
STANDARD_DEFINE_OWN(free);
STANDARD_DEFINE_OWN(realloc);
STANDARD_DEFINE_OWN(aligned_alloc);

#if PORT_IS_GLIBC
/* Many servers' children leave this way, and so run no destructor that would write the profile. */
EXPORT void _exit(int status)
{
	status = fallow_sampler_exit(status);
	for (;;)
		sys_call(SYS_exit_group, status);
}

EXPORT_ALIAS("_Exit", _exit);
EXPORT_ALIAS("cfree", free);
EXPORT_ALIAS("pvalloc", valloc);
EXPORT_ALIAS("__libc_malloc", malloc);
EXPORT_ALIAS("__libc_free", free);
EXPORT_ALIAS("__libc_calloc", calloc);
EXPORT_ALIAS("__libc_realloc", realloc);
EXPORT_ALIAS("__libc_reallocarray", reallocarray);
EXPORT_ALIAS("__libc_memalign", memalign);
EXPORT_ALIAS("__libc_valloc", valloc);
EXPORT_ALIAS("__libc_pvalloc", valloc);
EXPORT_ALIAS("__posix_memalign", posix_memalign);

/* These include the names that extras.c defines. */
REBIND_REPLACEMENTS("malloc", "free", "free_sized", "free_aligned_sized", "calloc", "realloc",
		    "reallocarray", "memalign", "aligned_alloc", "posix_memalign", "valloc",
		    "pvalloc", "malloc_usable_size", "cfree", "__libc_malloc", "__libc_free",
		    "__libc_calloc", "__libc_realloc", "__libc_reallocarray", "__libc_memalign",
		    "__libc_valloc", "__libc_pvalloc", "__posix_memalign", "malloc_trim", "mallopt",
		    "mallinfo", "mallinfo2", "malloc_stats", "malloc_info", "__libc_mallinfo",
		    "__libc_mallopt", "_exit", "_Exit");
#endif
