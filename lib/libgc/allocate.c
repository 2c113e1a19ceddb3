/* SPDX-License-Identifier: MIT */
/* libgc's allocation functions, and the questions that it answers about objects. */
#include <errno.h>
#include <string.h>

#include "libgc/guards.h"

#define FINALIZING_RETRIES 8

/* libgc's table of sizes goes this far. */
#define SIZE_MAP_LAST 2048

static NOINLINE void *allocate_fail(size_t size)
{
	static char warning[] = "fallow: the collected heap has no room for %lu bytes\n";

	libgc.warn(warning, size);
	return GC_oom_fn(size);
}

static size_t allocate_padded(size_t size)
{
	return size == SIZE_MAX ? size : size + libgc.padding;
}

static void allocate_prepare(void)
{
	libgc_start();
	libgc_attend_finalizers();
}

/* The padding is known only once the collector has started. */
static NOINLINE void *allocate_slowly(size_t size, unsigned int kind, bool pads,
				      struct caller caller)
{
	allocate_prepare();
	for (GC_word failures = 0;; failures++) {
		void *object =
			fallow_cells_allocate(pads ? allocate_padded(size) : size, kind, caller);
		bool has_finalized;

		if (likely(object))
			return object;
		/* The collection that has just failed may have left garbage that only awaited its finalizers. */
		has_finalized = libgc_attend_finalizers();
		if (failures >= GC_max_retries + (has_finalized ? FINALIZING_RETRIES : 0))
			return allocate_fail(size);
	}
}

static ALWAYS_INLINE void *allocate_uncounted(size_t size, unsigned int kind, bool pads,
					      struct caller caller)
{
	if (likely(size < CELL_EXACT_MAX && kind < CELL_KINDS_MAX)) {
		const size_t class =
			(size + (pads ? libgc.padding : 0) + CELL_GRANULE - 1) / CELL_GRANULE;
		void **list = &fallow_cells_cache->lists[kind][class];

		if (likely(*list))
			return cells_pop(list);
	}
	return allocate_slowly(size, kind, pads, caller);
}

static void allocate_count_uncollectable(GC_word change)
{
	if (libgc.expects_threads)
		__atomic_fetch_add(&GC_non_gc_bytes, change, __ATOMIC_RELAXED);
	else
		GC_non_gc_bytes += change;
}

static ALWAYS_INLINE void *allocate_quickly(size_t size, unsigned int kind, bool pads,
					    struct caller caller)
{
	void *object;

	if (!libgc_is_uncollectable(kind))
		return allocate_uncounted(size, kind, pads, caller);
	object = allocate_uncounted(size, kind, false, caller);
	allocate_count_uncollectable(object && size && size <= CELL_EXACT_MAX ?
					     align_up(size, CELL_GRANULE) :
					     GC_size(object));
	return object;
}

void *libgc_allocate_padded(size_t size, unsigned int kind, struct caller caller)
{
	return allocate_quickly(size, kind, true, caller);
}

void *libgc_allocate(size_t size, unsigned int kind, struct caller caller)
{
	return allocate_quickly(size, kind, false, caller);
}

#define ALLOCATOR(name, kind, pads)                                \
	void *name(size_t size)                                    \
	{                                                          \
		return allocate_quickly(size, kind, pads, CALLER); \
	}

ALLOCATOR(GC_malloc, KIND_NORMAL, true)
ALLOCATOR(GC_malloc_ignore_off_page, KIND_NORMAL, true)
ALLOCATOR(GC_malloc_stubborn, KIND_NORMAL, true)
ALLOCATOR(GC_malloc_atomic, KIND_ATOMIC, true)
ALLOCATOR(GC_malloc_atomic_ignore_off_page, KIND_ATOMIC, true)
ALLOCATOR(GC_malloc_uncollectable, KIND_UNCOLLECTABLE, false)
ALLOCATOR(GC_malloc_atomic_uncollectable, KIND_ATOMIC_UNCOLLECTABLE, false)

#define ALLOCATOR_OF_KINDS(name)                                                 \
	void *name(size_t size, int kind)                                        \
	{                                                                        \
		return allocate_quickly(size, (unsigned int)kind, true, CALLER); \
	}

ALLOCATOR_OF_KINDS(GC_malloc_kind)
ALLOCATOR_OF_KINDS(GC_malloc_kind_global)
ALLOCATOR_OF_KINDS(GC_generic_malloc)
ALLOCATOR_OF_KINDS(GC_generic_malloc_ignore_off_page)
ALLOCATOR_OF_KINDS(GC_generic_or_special_malloc)

void *GC_generic_malloc_uncollectable(size_t size, int kind)
{
	if (!libgc_is_uncollectable((unsigned int)kind))
		libgc_abort("GC_generic_malloc_uncollectable: kind %d is collectable", kind);
	return libgc_allocate(size, (unsigned int)kind, CALLER);
}

void GC_generic_malloc_many(size_t size, int kind, void **list)
{
	allocate_prepare();
	fallow_cells_allocate_many(size, (unsigned int)kind, list, CALLER);
}

void *GC_malloc_many(size_t size)
{
	void *list;

	allocate_prepare();
	fallow_cells_allocate_many(allocate_padded(size), KIND_NORMAL, &list, CALLER);
	return list;
}

char *libgc_fill_string(char *copy, const char *text, size_t length)
{
	if (!copy) {
		errno = ENOMEM;
		return NULL;
	}
	copy[length] = '\0';
	return memcpy(copy, text, length);
}

static char *allocate_string(const char *text, size_t length, struct caller caller)
{
	return libgc_fill_string(allocate_quickly(length + 1, KIND_ATOMIC, true, caller), text,
				 length);
}

char *GC_strdup(const char *text)
{
	return text ? allocate_string(text, strlen(text), CALLER) : NULL;
}

char *GC_strndup(const char *text, size_t most)
{
	return allocate_string(text, strnlen(text, most), CALLER);
}

static void *allocate_aligned(size_t alignment, size_t size, struct caller caller)
{
	const bool comes_aligned =
		!(alignment & (alignment - 1)) && alignment <= CELL_ALIGNMENT_MAX;
	char *object;

	libgc_start();
	if (size_max(size, alignment) > SIZE_MAX / 4)
		return allocate_fail(size);
	size = allocate_padded(size_max(size, 1));
	if (comes_aligned)
		return allocate_quickly(align_up(size, size_max(alignment, 1)), KIND_NORMAL, false,
					caller);
	object = allocate_quickly(size + alignment, KIND_NORMAL, false, caller);
	return object ? object + (alignment - (uintptr_t)object % alignment) % alignment : NULL;
}

void *GC_memalign(size_t alignment, size_t size)
{
	return allocate_aligned(alignment, size, CALLER);
}

int GC_posix_memalign(void **place, size_t alignment, size_t size)
{
	void *object;

	if (alignment < sizeof(void *) || alignment & (alignment - 1))
		return EINVAL;
	object = allocate_aligned(alignment, size, CALLER);
	if (object)
		*place = object;
	return object ? 0 : ENOMEM;
}

static COLD void allocate_forget_guards(void *object)
{
	fallow_cells_lock();
	debug_forget(fallow_cells_find(object).span);
	fallow_cells_unlock();
}

void GC_free(void *object)
{
	struct cell_freed freed;

	if (!object)
		return;
	if (unlikely(relaxed_load(&libgc.is_debugging)))
		allocate_forget_guards(object);
	freed = fallow_cells_free(object);
	if (libgc_is_uncollectable(freed.kind))
		allocate_count_uncollectable(-freed.size);
}

void *GC_base(void *address)
{
	return fallow_cells_find(address).span.start;
}

int GC_is_heap_ptr(const void *address)
{
	return fallow_cells_find(address).is_in_heap;
}

size_t GC_size(const void *object)
{
	return fallow_cells_find(object).span.size;
}

int GC_get_kind_and_size(const void *object, size_t *size)
{
	const struct cell_facts facts = fallow_cells_find(object);

	if (size)
		*size = facts.span.size;
	return (int)facts.kind;
}

size_t GC_get_size_map_at(int size)
{
	if (size < 0 || size > SIZE_MAP_LAST)
		return SIZE_MAX;
	return fallow_cells_round(allocate_padded((size_t)size));
}

/* The kernel tracks writes, so the program need not report them. */

void GC_ptr_store_and_dirty(void *slot, const void *value)
{
	*(const void **)slot = value;
}

void GC_change_stubborn(UNUSED const void *object)
{
}

LIBGC_ALIAS(GC_end_stubborn_change, GC_change_stubborn);
LIBGC_ALIAS(GC_debug_change_stubborn, GC_change_stubborn);

/* A program calls this so that the compiler keeps @value alive. */
void GC_noop1(UNUSED GC_word value)
{
}
