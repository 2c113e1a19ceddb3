// SPDX-License-Identifier: MIT
/* The GC_debug_ functions that allocate, free and finalize. */
#include "libgc/debug.h"

#include <errno.h>
#include <string.h>

/* No guard looks like a pointer, or suits another cell. */
#define GUARD_BEFORE UINT64_C(0xa11a5eed0b57ac1e)
#define GUARD_AFTER UINT64_C(0xfa110edf1e1d0e4d)

#define GUARD_SIZE sizeof(uintptr_t)

const size_t GC_debug_header_size = sizeof(struct debug_header);

size_t GC_get_debug_header_size(void)
{
	return sizeof(struct debug_header);
}

static uintptr_t debug_guard(struct span cell, uintptr_t which)
{
	return which ^ (uintptr_t)cell.start;
}

static uintptr_t *debug_last_word(struct span cell)
{
	return (uintptr_t *)span_end(cell) - 1;
}

/* All that the program's part could be. */
static struct span debug_room(struct span cell)
{
	return span_between(cell.start + sizeof(struct debug_header),
			    (char *)debug_last_word(cell));
}

static uintptr_t *debug_word_after(struct span cell, size_t size)
{
	return (uintptr_t *)(debug_room(cell).start + align_up(size, GUARD_SIZE));
}

struct debug_header *debug_header_of(struct span cell)
{
	struct debug_header *header = (struct debug_header *)cell.start;

	if (cell.size < sizeof(*header) + GUARD_SIZE)
		return NULL;
	return header->guard == debug_guard(cell, GUARD_BEFORE) ||
			       *debug_last_word(cell) == debug_guard(cell, GUARD_AFTER) ?
		       header :
		       NULL;
}

static const char *debug_find_write(struct span poisoned)
{
	for (const char *at = poisoned.start; at < span_end(poisoned); at++) {
		if ((unsigned char)*at != DEBUG_POISON)
			return at;
	}
	return NULL;
}

const void *debug_find_damage(struct span cell)
{
	const struct debug_header *header = (const struct debug_header *)cell.start;

	if (header->guard != debug_guard(cell, GUARD_BEFORE))
		return &header->guard;
	if (header->size == DEBUG_FREED)
		return libgc.delays_frees && fallow_cells_find(header).kind <= KIND_NORMAL ?
			       debug_find_write(debug_room(cell)) :
			       NULL;
	if (header->size > debug_room(cell).size)
		return &header->size;
	if (*debug_word_after(cell, header->size) != debug_guard(cell, GUARD_AFTER))
		return debug_word_after(cell, header->size);
	return *debug_last_word(cell) != debug_guard(cell, GUARD_AFTER) ? debug_last_word(cell) :
									  NULL;
}

void debug_forget(struct span cell)
{
	struct debug_header *header = debug_header_of(cell);

	if (!header)
		return;
	if (header->size <= debug_room(cell).size)
		*debug_word_after(cell, header->size) = 0;
	header->guard = *debug_last_word(cell) = 0;
}

void *debug_allocate(size_t size, unsigned int kind, struct debug_origin origin)
{
	const size_t whole = sizeof(struct debug_header) +
			     align_up(size_min(size, SIZE_MAX / 2), GUARD_SIZE) + GUARD_SIZE;
	struct debug_header *header;
	struct span cell;

	if (!libgc.is_debugging)
		GC_register_displacement(sizeof(*header));
	libgc.is_debugging = true;
	header = libgc_allocate(whole, kind, origin.caller);
	cell = fallow_cells_find(header).span;
	if (cell.start != (char *)header || cell.size < whole) {
		libgc_complain("%s:%d: no room for an object of %zu bytes", origin.file,
			       origin.line, size);
		return NULL;
	}
	fallow_cells_lock();
	*header = (struct debug_header){ origin.file, origin.line, size,
					 debug_guard(cell, GUARD_BEFORE) };
	*debug_word_after(cell, size) = *debug_last_word(cell) = debug_guard(cell, GUARD_AFTER);
	fallow_cells_unlock();
	return header + 1;
}

#define DEBUG_ALLOCATOR(name, kind)                              \
	void *name(size_t size, GC_EXTRA_PARAMS)                 \
	{                                                        \
		return debug_allocate(size, kind, DEBUG_ORIGIN); \
	}

DEBUG_ALLOCATOR(GC_debug_malloc, KIND_NORMAL)
DEBUG_ALLOCATOR(GC_debug_malloc_ignore_off_page, KIND_NORMAL)
DEBUG_ALLOCATOR(GC_debug_malloc_stubborn, KIND_NORMAL)
DEBUG_ALLOCATOR(GC_debug_malloc_atomic, KIND_ATOMIC)
DEBUG_ALLOCATOR(GC_debug_malloc_atomic_ignore_off_page, KIND_ATOMIC)
DEBUG_ALLOCATOR(GC_debug_malloc_uncollectable, KIND_UNCOLLECTABLE)
DEBUG_ALLOCATOR(GC_debug_malloc_atomic_uncollectable, KIND_ATOMIC_UNCOLLECTABLE)

void *GC_debug_generic_or_special_malloc(size_t size, int kind, GC_EXTRA_PARAMS)
{
	return debug_allocate(size, (unsigned int)kind, DEBUG_ORIGIN);
}

#define UNKNOWN_ORIGIN ((struct debug_origin){ "unknown", 0, CALLER })

void *GC_debug_malloc_replacement(size_t size)
{
	return debug_allocate(size, KIND_NORMAL, UNKNOWN_ORIGIN);
}

static char *debug_copy_string(const char *text, size_t length, struct debug_origin origin)
{
	char *copy = debug_allocate(length + 1, KIND_ATOMIC, origin);

	if (!copy) {
		errno = ENOMEM;
		return NULL;
	}
	copy[length] = '\0';
	return memcpy(copy, text, length);
}

char *GC_debug_strdup(const char *text, GC_EXTRA_PARAMS)
{
	return text ? debug_copy_string(text, strlen(text), DEBUG_ORIGIN) : NULL;
}

char *GC_debug_strndup(const char *text, size_t most, GC_EXTRA_PARAMS)
{
	return debug_copy_string(text, strnlen(text, most), DEBUG_ORIGIN);
}

/* The cell that the program has named to @function. Its header is NULL unless @object comes just after that. */
static struct cell_facts debug_find(const char *function, void *object,
				    struct debug_header **header)
{
	const struct cell_facts cell = fallow_cells_find(object);

	if (!cell.span.size)
		libgc_abort("%s: %p is no collected object, or is free already", function, object);
	*header = (char *)object == cell.span.start + sizeof(**header) ?
			  debug_header_of(cell.span) :
			  NULL;
	if (!*header)
		libgc_complain("%s: %p has no debugging header", function, object);
	return cell;
}

/* Returns whether the cell is to be freed now. Otherwise it is left for a collection, so that a later use shows. */
static bool debug_retire(struct cell_facts cell, struct debug_header *header)
{
	const void *damage = debug_find_damage(cell.span);

	if (header->size == DEBUG_FREED) {
		audit_report_damage("GC_debug_free: found a previously deallocated object at",
				    cell.span, header + 1);
		return false;
	}
	if (damage)
		audit_report_damage("GC_debug_free: found a smashed location at", cell.span,
				    damage);
	if (libgc_is_uncollectable(cell.kind) || (GC_find_leak && !libgc.delays_frees))
		return true;
	/* A kind with a procedure of its own may go on reading it. */
	memset(header + 1, cell.kind <= KIND_NORMAL ? DEBUG_POISON : 0, debug_room(cell.span).size);
	header->size = DEBUG_FREED;
	header->guard = debug_guard(cell.span, GUARD_BEFORE);
	fallow_cells_count(0, cell.span.size);
	return false;
}

void GC_debug_free(void *object)
{
	struct debug_header *header;
	struct cell_facts cell;

	if (!object)
		return;
	fallow_cells_lock();
	cell = debug_find(__func__, object, &header);
	if (!header || debug_retire(cell, header))
		GC_free(cell.span.start);
	fallow_cells_unlock();
}

static void *debug_resize(void *object, size_t size, struct debug_origin origin)
{
	struct debug_header *header;
	struct cell_facts cell;
	void *moved;

	if (!object)
		return debug_allocate(size, KIND_NORMAL, origin);
	if (!size) {
		GC_debug_free(object);
		return NULL;
	}
	cell = debug_find("GC_debug_realloc", object, &header);
	if (!header)
		return GC_realloc(object, size);
	moved = debug_allocate(size, cell.kind, origin);
	if (moved) {
		memcpy(moved, object,
		       size_min(size, size_min(header->size, debug_room(cell.span).size)));
		GC_debug_free(object);
	}
	return moved;
}

void *GC_debug_realloc(void *object, size_t size, GC_EXTRA_PARAMS)
{
	return debug_resize(object, size, DEBUG_ORIGIN);
}

void *GC_debug_realloc_replacement(void *object, size_t size)
{
	return debug_resize(object, size, UNKNOWN_ORIGIN);
}

#define DEBUG_REGISTRAR(name, order)                                                               \
	void name(void *object, GC_finalization_proc function, void *data,                         \
		  GC_finalization_proc *old_function, void **old_data)                             \
	{                                                                                          \
		libgc_register_finalizer(GC_base(object),                                          \
					 (struct cell_finalizer){ function, data, object, order }, \
					 old_function, old_data);                                  \
	}

DEBUG_REGISTRAR(GC_debug_register_finalizer, FINALIZER_ORDERED)
DEBUG_REGISTRAR(GC_debug_register_finalizer_ignore_self, FINALIZER_ORDERED_NOT_SELF)
DEBUG_REGISTRAR(GC_debug_register_finalizer_no_order, FINALIZER_UNORDERED)
DEBUG_REGISTRAR(GC_debug_register_finalizer_unreachable, FINALIZER_LAST)
