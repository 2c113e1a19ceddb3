/* SPDX-License-Identifier: MIT */
/* The program's own kinds of object, typed objects, and resizing an object of any kind. */
#include <stdlib.h>
#include <string.h>

#include "libgc/descriptors.h"

#define FREE_LIST_ENTRIES 257

/* The program only hands this to GC_new_kind(), which keeps no list in it. */
void **GC_new_free_list(void)
{
	void **lists = calloc(FREE_LIST_ENTRIES, sizeof(void *));

	if (!lists)
		libgc_abort("GC_new_free_list: out of memory");
	return lists;
}

unsigned int GC_new_kind(UNUSED void **lists, GC_word descriptor, int adds_size, int is_cleared)
{
	struct cell_kind kind = {
		.scan = CELL_SCAN_CALLBACK,
		.callback = adds_size ? descriptors_scan_adding_size : descriptors_scan,
		.data = descriptor,
		.is_cleared = is_cleared,
		.is_opaque = (descriptor & GC_DS_TAGS) >= GC_DS_PROC,
	};
	int number;

	if (!descriptor)
		kind.scan = adds_size ? CELL_SCAN_WORDS : CELL_SCAN_NOTHING;
	libgc_start();
	fallow_cells_lock();
	number = fallow_cells_add_kind(&kind);
	fallow_cells_unlock();
	if (number < 0)
		libgc_abort("GC_new_kind: there can be no more than %d kinds", CELL_KINDS_MAX);
	return (unsigned int)number;
}

LIBGC_ALIAS(GC_new_free_list_inner, GC_new_free_list);
LIBGC_ALIAS(GC_new_kind_inner, GC_new_kind);

/* Empty if there was no room. The program's handler may have supplied memory of another kind. */
static struct span kinds_cell_of(void *object, enum libgc_kind kind)
{
	const struct cell_facts facts = fallow_cells_find(object);

	return facts.kind == kind ? facts.span : (struct span){ 0 };
}

static void *kinds_allocate_typed(size_t size, GC_descr descriptor, struct caller caller)
{
	void *object = libgc_allocate(size_min(size, SIZE_MAX / 2) + sizeof(descriptor), KIND_TYPED,
				      caller);
	const struct span cell = kinds_cell_of(object, KIND_TYPED);

	if (cell.size)
		*descriptors_descriptor_in(cell) = descriptor;
	return object;
}

void *GC_malloc_explicitly_typed(size_t size, GC_descr descriptor)
{
	return kinds_allocate_typed(size, descriptor, CALLER);
}

LIBGC_ALIAS(GC_malloc_explicitly_typed_ignore_off_page, GC_malloc_explicitly_typed);

static void *kinds_allocate_array(size_t size, size_t stride, GC_descr element,
				  struct caller caller)
{
	struct array_layout *layout;
	struct span cell;
	void *array;

	array = libgc_allocate(size_min(size, SIZE_MAX / 2) + sizeof(*layout), KIND_TYPED_ARRAY,
			       caller);
	cell = kinds_cell_of(array, KIND_TYPED_ARRAY);
	if (cell.size && stride) {
		layout = descriptors_layout_in(cell);
		layout->stride = stride;
		layout->element = element;
		/* A collection may stop this thread at any step. */
		atomic_signal_fence(memory_order_release);
		layout->count = size / stride;
	}
	return array;
}

void *GC_calloc_explicitly_typed(size_t count, size_t stride, GC_descr element)
{
	size_t size;

	if (__builtin_mul_overflow(count, stride, &size))
		size = SIZE_MAX;
	return kinds_allocate_array(size, stride, element, CALLER);
}

/* The new object has the old one's descriptor, and an array has it for as many elements as fit. */
static void *kinds_resize_typed(struct cell_facts cell, size_t size, struct caller caller)
{
	const char *end;
	void *moved;

	if (cell.kind == KIND_TYPED_ARRAY) {
		const struct array_layout *layout = descriptors_layout_in(cell.span);

		moved = kinds_allocate_array(size, layout->stride, layout->element, caller);
		end = (const char *)layout;
	} else {
		moved = kinds_allocate_typed(size, *descriptors_descriptor_in(cell.span), caller);
		end = (const char *)descriptors_descriptor_in(cell.span);
	}
	if (moved) {
		memcpy(moved, cell.span.start, size_min(size, (size_t)(end - cell.span.start)));
		GC_free(cell.span.start);
	}
	return moved;
}

void *GC_realloc(void *object, size_t size)
{
	const struct cell_facts facts = fallow_cells_find(object);
	const size_t room = span_between(object, span_end(facts.span)).size;
	void *moved;

	if (!object)
		return libgc_allocate_padded(size, KIND_NORMAL, CALLER);
	if (!size) {
		GC_free(object);
		return NULL;
	}
	if (!room)
		libgc_abort("GC_realloc: %p is no collected object, or is free already", object);
	if (facts.kind == KIND_TYPED || facts.kind == KIND_TYPED_ARRAY)
		return kinds_resize_typed(facts, size, CALLER);
	if (size <= room - libgc.padding && size >= room / 2) {
		/* What was cut off must keep nothing alive, and read as zeros if it grows back. */
		if (facts.kind != KIND_ATOMIC)
			memset((char *)object + size, 0, room - size);
		return object;
	}
	moved = libgc_allocate_padded(size, facts.kind, CALLER);
	if (moved) {
		memcpy(moved, object, size_min(size, room));
		GC_free(object);
	}
	return moved;
}
