// SPDX-License-Identifier: MIT
/* Checks on pointers. Each reports through a variable that the program may replace. */
#include <limits.h>

#include "libgc/guards.h"

/* As in libgc. */
#define DISPLACEMENT_LIMIT 4096

static _Atomic unsigned char displacements[DISPLACEMENT_LIMIT / CHAR_BIT] = { 1 };

static void checked_refuse_pair(void *first, void *second)
{
	libgc_abort("GC_same_obj: %p and %p are not in the same object", first, second);
}

static void checked_refuse_displacement(void *address)
{
	libgc_abort("GC_is_valid_displacement: %p is at no registered place in its object",
		    address);
}

static void checked_refuse_invisible(void *address)
{
	libgc_abort("GC_is_visible: %p is misaligned, or in a free object", address);
}

void (*GC_same_obj_print_proc)(void *, void *) = checked_refuse_pair;
void (*GC_is_valid_displacement_print_proc)(void *) = checked_refuse_displacement;
void (*GC_is_visible_print_proc)(void *) = checked_refuse_invisible;

/* Only the checks heed this: every pointer into an object keeps it. */
void GC_register_displacement(size_t offset)
{
	if (offset < DISPLACEMENT_LIMIT)
		displacements[offset / CHAR_BIT] |= (unsigned char)(1U << offset % CHAR_BIT);
}

void GC_debug_register_displacement(size_t offset)
{
	GC_register_displacement(offset);
	GC_register_displacement(offset + sizeof(struct debug_header));
}

void *GC_same_obj(void *first, void *second)
{
	if (GC_base(first) != GC_base(second))
		GC_same_obj_print_proc(first, second);
	return first;
}

void *GC_is_valid_displacement(void *address)
{
	const char *base = GC_base(address);
	const size_t offset = base ? (size_t)((char *)address - base) : 0;

	if (!GC_all_interior_pointers &&
	    (offset >= DISPLACEMENT_LIMIT ||
	     !(displacements[offset / CHAR_BIT] >> offset % CHAR_BIT & 1)))
		GC_is_valid_displacement_print_proc(address);
	return address;
}

void *GC_pre_incr(void **pointer, ptrdiff_t step)
{
	return *pointer = GC_is_valid_displacement(GC_same_obj((char *)*pointer + step, *pointer));
}

void *GC_post_incr(void **pointer, ptrdiff_t step)
{
	void *const before = *pointer;

	GC_pre_incr(pointer, step);
	return before;
}

/* As in libgc with threads, any address outside the heap may be on a stack. */
void *GC_is_visible(void *address)
{
	const struct cell_facts facts = fallow_cells_find(address);

	if ((uintptr_t)address % sizeof(void *) || (facts.is_in_heap && !facts.span.size))
		GC_is_visible_print_proc(address);
	return address;
}

void GC_debug_ptr_store_and_dirty(void *slot, const void *value)
{
	*(void **)GC_is_visible(slot) = GC_is_valid_displacement((void *)value);
}

void GC_debug_end_stubborn_change(const void *object)
{
	if (!GC_base((void *)object))
		libgc_abort("GC_debug_end_stubborn_change: %p is in no object", object);
}
