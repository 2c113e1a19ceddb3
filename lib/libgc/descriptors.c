/* SPDX-License-Identifier: MIT */
/* Scans cells by their descriptors and mark procedures. */
#include <stdlib.h>
#include <string.h>

#include "libgc/descriptors.h"

#define WORD_BITS 64
#define BITMAP_BITS (WORD_BITS - GC_DS_TAG_BITS)

/* Procedures only hand on their place in libgc's mark stack. Here it stands for a tracer. */
#define PRETENDED_STACK_BYTES (64 * KIB)

struct long_bitmap {
	size_t length;
	GC_word bits[];
};

static GC_mark_proc procedures[GC_MAX_MARK_PROCS];
static unsigned int procedure_count = GC_RESERVED_MARK_PROCS;

/* The index that stands for a long bitmap, once there is one. */
static _Atomic unsigned int long_bitmap_index = GC_MAX_MARK_PROCS;

struct GC_ms_entry *GC_mark_and_push(void *address, struct GC_ms_entry *top,
				     UNUSED struct GC_ms_entry *limit, UNUSED void **source)
{
	fallow_cells_mark((struct gc_tracer *)top, address);
	return top;
}

static void descriptors_scan_bitmap(struct gc_tracer *tracer, struct span cell, GC_word bitmap)
{
	void *const *words = (void **)cell.start;

	for (; bitmap; bitmap &= bitmap - 1) {
		const size_t index = WORD_BITS - 1 - (size_t)__builtin_ctzl(bitmap);

		if (index < cell.size / sizeof(void *))
			fallow_cells_mark(tracer, words[index]);
	}
}

static void descriptors_scan_long_bitmap(struct gc_tracer *tracer, struct span cell,
					 const struct long_bitmap *bitmap)
{
	void *const *words = (void **)cell.start;

	for (size_t i = 0; i < size_min(bitmap->length, cell.size / sizeof(void *)); i++) {
		if (GC_get_bit(bitmap->bits, i))
			fallow_cells_mark(tracer, words[i]);
	}
}

static void descriptors_call_procedure(struct gc_tracer *tracer, struct span cell,
				       GC_descr descriptor)
{
	const size_t index = (descriptor >> GC_DS_TAG_BITS) % GC_MAX_MARK_PROCS;
	const GC_word environment = descriptor >> (GC_DS_TAG_BITS + GC_LOG_MAX_MARK_PROCS);

	if (index == relaxed_load(&long_bitmap_index))
		descriptors_scan_long_bitmap(tracer, cell, (const struct long_bitmap *)environment);
	else if (procedures[index])
		procedures[index]((GC_word *)cell.start, (struct GC_ms_entry *)tracer,
				  (struct GC_ms_entry *)((uintptr_t)tracer + PRETENDED_STACK_BYTES),
				  environment);
	else
		libgc_abort("the object at %p names mark procedure %zu, which does not exist",
			    (void *)cell.start, index);
}

/* It is in the object, or in what the object's first word points to. */
static GC_descr descriptors_own_descriptor(struct span cell, GC_descr descriptor)
{
	const ptrdiff_t offset = (ptrdiff_t)(descriptor - GC_DS_PER_OBJECT);
	const char *type = *(char **)cell.start;

	if (offset >= 0)
		return (size_t)offset < cell.size ? *(GC_descr *)(cell.start + offset) : 0;
	return type ? *(const GC_descr *)(type - offset - GC_INDIR_PER_OBJ_BIAS) : 0;
}

void descriptors_scan(struct gc_tracer *tracer, struct span cell, uintptr_t descriptor)
{
	while ((descriptor & GC_DS_TAGS) == GC_DS_PER_OBJECT)
		descriptor = descriptors_own_descriptor(cell, descriptor);
	if ((descriptor & GC_DS_TAGS) == GC_DS_LENGTH)
		fallow_cells_mark_words(
			tracer, (struct span){ cell.start, size_min(descriptor, cell.size) });
	else if ((descriptor & GC_DS_TAGS) == GC_DS_BITMAP)
		descriptors_scan_bitmap(tracer, cell, descriptor - GC_DS_BITMAP);
	else
		descriptors_call_procedure(tracer, cell, descriptor);
}

void descriptors_scan_adding_size(struct gc_tracer *tracer, struct span cell, uintptr_t descriptor)
{
	descriptors_scan(tracer, cell, descriptor + cell.size);
}

static void descriptors_scan_typed(struct gc_tracer *tracer, struct span cell,
				   UNUSED uintptr_t unused)
{
	descriptors_scan(tracer, cell, *descriptors_descriptor_in(cell));
}

static void descriptors_scan_array(struct gc_tracer *tracer, struct span cell,
				   UNUSED uintptr_t unused)
{
	const struct array_layout *layout = descriptors_layout_in(cell);

	for (size_t i = 0; i < layout->count; i++)
		descriptors_scan(tracer,
				 (struct span){ cell.start + i * layout->stride, layout->stride },
				 layout->element);
}

void libgc_add_kinds(void)
{
	static const struct cell_kind kinds[] = {
		[KIND_ATOMIC] = { .scan = CELL_SCAN_NOTHING },
		[KIND_NORMAL] = { .scan = CELL_SCAN_WORDS, .is_cleared = true },
		[KIND_UNCOLLECTABLE] = { .scan = CELL_SCAN_WORDS,
					 .is_cleared = true,
					 .is_rooted = true },
		[KIND_ATOMIC_UNCOLLECTABLE] = { .scan = CELL_SCAN_NOTHING, .is_rooted = true },
		[KIND_TYPED] = { CELL_SCAN_CALLBACK, descriptors_scan_typed, .is_cleared = true },
		[KIND_TYPED_ARRAY] = { CELL_SCAN_CALLBACK, descriptors_scan_array,
				       .is_cleared = true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		fallow_cells_add_kind(&kinds[i]);
}

unsigned int GC_new_proc(GC_mark_proc procedure)
{
	unsigned int index;

	fallow_cells_lock();
	index = procedure_count++;
	if (index >= GC_MAX_MARK_PROCS)
		libgc_abort("GC_new_proc: there can be no more than %d mark procedures",
			    GC_MAX_MARK_PROCS - GC_RESERVED_MARK_PROCS);
	procedures[index] = procedure;
	fallow_cells_unlock();
	return index;
}

void libgc_set_procedure(unsigned int index, GC_mark_proc procedure)
{
	procedures[index] = procedure;
}

LIBGC_ALIAS(GC_new_proc_inner, GC_new_proc);

GC_descr GC_make_descriptor(const GC_word *bits, size_t length)
{
	const size_t words = align_up(length, WORD_BITS) / WORD_BITS;
	GC_descr descriptor = GC_DS_BITMAP;
	struct long_bitmap *bitmap;

	while (length && !GC_get_bit(bits, length - 1))
		length--;
	if (length <= BITMAP_BITS) {
		for (size_t i = 0; i < length; i++)
			descriptor |= (GC_word)GC_get_bit(bits, i) << (WORD_BITS - 1 - i);
		return length ? descriptor : 0;
	}
	/* Without the memory, every word counts as a pointer. */
	bitmap = malloc(sizeof(*bitmap) + words * sizeof(GC_word));
	if (!bitmap)
		return length * sizeof(void *) | GC_DS_LENGTH;
	bitmap->length = length;
	memcpy(bitmap->bits, bits, words * sizeof(GC_word));
	fallow_cells_lock();
	if (long_bitmap_index == GC_MAX_MARK_PROCS)
		long_bitmap_index = GC_new_proc(NULL);
	fallow_cells_unlock();
	return GC_MAKE_PROC((GC_word)long_bitmap_index, (GC_word)bitmap);
}
