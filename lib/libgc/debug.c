// SPDX-License-Identifier: MIT
/* The GC_debug_ functions that allocate, free and finalize. */
#include "libgc/guards.h"

#include <string.h>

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
	debug_write_guards(cell, size, origin);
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
	return libgc_fill_string(debug_allocate(length + 1, KIND_ATOMIC, origin), text, length);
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
	debug_mark_freed(cell.span);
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
