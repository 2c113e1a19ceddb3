/* SPDX-License-Identifier: MIT */
/* Kinds of object: libgc's descriptors, mark procedures and typed allocation. */
#include <stdlib.h>
#include <string.h>

#include "libgc/libgc.h"

#define WORD_BITS 64
#define BITMAP_BITS (WORD_BITS - GC_DS_TAG_BITS)
#define FREE_LIST_ENTRIES 257

/* Procedures only hand on their place in libgc's mark stack. Here it stands for a tracer. */
#define PRETENDED_STACK_BYTES (64 * KIB)

struct long_bitmap {
	size_t length;
	GC_word bits[];
};

/* It ends a typed array's cell, as a descriptor alone ends a typed object's. */
struct array_layout {
	size_t count;
	size_t stride;
	GC_descr element;
};

static GC_mark_proc procedures[GC_MAX_MARK_PROCS];
static unsigned int procedure_count = GC_RESERVED_MARK_PROCS;

/* The index that stands for a long bitmap, once there is one. */
static _Atomic unsigned int long_bitmap_index = GC_MAX_MARK_PROCS;

struct GC_ms_entry *GC_mark_and_push(void *address, struct GC_ms_entry *top,
				     struct GC_ms_entry *limit, void **source)
{
	(void)limit;
	(void)source;
	fallow_cells_mark((struct tracer *)top, address);
	return top;
}

static void kinds_scan_bitmap(struct tracer *tracer, struct span cell, GC_word bitmap)
{
	void *const *words = (void **)cell.start;

	for (; bitmap; bitmap &= bitmap - 1) {
		const size_t index = WORD_BITS - 1 - (size_t)__builtin_ctzl(bitmap);

		if (index < cell.size / sizeof(void *))
			fallow_cells_mark(tracer, words[index]);
	}
}

static void kinds_scan_long_bitmap(struct tracer *tracer, struct span cell,
				   const struct long_bitmap *bitmap)
{
	void *const *words = (void **)cell.start;

	for (size_t i = 0; i < size_min(bitmap->length, cell.size / sizeof(void *)); i++) {
		if (GC_get_bit(bitmap->bits, i))
			fallow_cells_mark(tracer, words[i]);
	}
}

static void kinds_call_procedure(struct tracer *tracer, struct span cell, GC_descr descriptor)
{
	const size_t index = (descriptor >> GC_DS_TAG_BITS) % GC_MAX_MARK_PROCS;
	const GC_word environment = descriptor >> (GC_DS_TAG_BITS + GC_LOG_MAX_MARK_PROCS);

	if (index == relaxed_load(&long_bitmap_index))
		kinds_scan_long_bitmap(tracer, cell, (const struct long_bitmap *)environment);
	else if (procedures[index])
		procedures[index]((GC_word *)cell.start, (struct GC_ms_entry *)tracer,
				  (struct GC_ms_entry *)((uintptr_t)tracer + PRETENDED_STACK_BYTES),
				  environment);
	else
		libgc_abort("the object at %p names mark procedure %zu, which does not exist",
			    (void *)cell.start, index);
}

/* It is in the object, or in what the object's first word points to. */
static GC_descr kinds_own_descriptor(struct span cell, GC_descr descriptor)
{
	const ptrdiff_t offset = (ptrdiff_t)(descriptor - GC_DS_PER_OBJECT);
	const char *type = *(char **)cell.start;

	if (offset >= 0)
		return (size_t)offset < cell.size ? *(GC_descr *)(cell.start + offset) : 0;
	return type ? *(const GC_descr *)(type - offset - GC_INDIR_PER_OBJ_BIAS) : 0;
}

static void kinds_scan(struct tracer *tracer, struct span cell, uintptr_t descriptor)
{
	while ((descriptor & GC_DS_TAGS) == GC_DS_PER_OBJECT)
		descriptor = kinds_own_descriptor(cell, descriptor);
	if ((descriptor & GC_DS_TAGS) == GC_DS_LENGTH)
		fallow_cells_mark_words(
			tracer, (struct span){ cell.start, size_min(descriptor, cell.size) });
	else if ((descriptor & GC_DS_TAGS) == GC_DS_BITMAP)
		kinds_scan_bitmap(tracer, cell, descriptor - GC_DS_BITMAP);
	else
		kinds_call_procedure(tracer, cell, descriptor);
}

static void kinds_scan_adding_size(struct tracer *tracer, struct span cell, uintptr_t descriptor)
{
	kinds_scan(tracer, cell, descriptor + cell.size);
}

static GC_descr *kinds_descriptor_in(struct span cell)
{
	return (GC_descr *)span_end(cell) - 1;
}

static struct array_layout *kinds_layout_in(struct span cell)
{
	return (struct array_layout *)span_end(cell) - 1;
}

static void kinds_scan_typed(struct tracer *tracer, struct span cell, uintptr_t unused)
{
	(void)unused;
	kinds_scan(tracer, cell, *kinds_descriptor_in(cell));
}

static void kinds_scan_array(struct tracer *tracer, struct span cell, uintptr_t unused)
{
	const struct array_layout *layout = kinds_layout_in(cell);

	(void)unused;
	for (size_t i = 0; i < layout->count; i++)
		kinds_scan(tracer, (struct span){ cell.start + i * layout->stride, layout->stride },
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
		[KIND_TYPED] = { CELL_SCAN_CALLBACK, kinds_scan_typed, .is_cleared = true },
		[KIND_TYPED_ARRAY] = { CELL_SCAN_CALLBACK, kinds_scan_array, .is_cleared = true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		fallow_cells_add_kind(&kinds[i]);
}

/* No list is kept in it. */
void **GC_new_free_list(void)
{
	void **lists = calloc(FREE_LIST_ENTRIES, sizeof(void *));

	if (!lists)
		libgc_abort("GC_new_free_list: out of memory");
	return lists;
}

unsigned int GC_new_kind(void **lists, GC_word descriptor, int adds_size, int is_cleared)
{
	struct cell_kind kind = {
		.scan = CELL_SCAN_CALLBACK,
		.callback = adds_size ? kinds_scan_adding_size : kinds_scan,
		.data = descriptor,
		.is_cleared = is_cleared,
		.is_opaque = (descriptor & GC_DS_TAGS) >= GC_DS_PROC,
	};
	int number;

	(void)lists;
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

void **GC_new_free_list_inner(void) __attribute__((alias("GC_new_free_list")));
unsigned int GC_new_kind_inner(void **lists, GC_word descriptor, int adds_size, int is_cleared)
	__attribute__((alias("GC_new_kind")));
unsigned int GC_new_proc_inner(GC_mark_proc procedure) __attribute__((alias("GC_new_proc")));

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
	for (size_t i = 0; i < words; i++)
		bitmap->bits[i] = bits[i];
	fallow_cells_lock();
	if (long_bitmap_index == GC_MAX_MARK_PROCS)
		long_bitmap_index = GC_new_proc(NULL);
	fallow_cells_unlock();
	return GC_MAKE_PROC((GC_word)long_bitmap_index, (GC_word)bitmap);
}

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
		*kinds_descriptor_in(cell) = descriptor;
	return object;
}

void *GC_malloc_explicitly_typed(size_t size, GC_descr descriptor)
{
	return kinds_allocate_typed(size, descriptor, CALLER);
}

void *GC_malloc_explicitly_typed_ignore_off_page(size_t size, GC_descr descriptor)
{
	return kinds_allocate_typed(size, descriptor, CALLER);
}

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
		layout = kinds_layout_in(cell);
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
void *libgc_resize_typed(struct cell_facts cell, size_t size, struct caller caller)
{
	const char *end;
	void *moved;

	if (cell.kind == KIND_TYPED_ARRAY) {
		const struct array_layout *layout = kinds_layout_in(cell.span);

		moved = kinds_allocate_array(size, layout->stride, layout->element, caller);
		end = (const char *)layout;
	} else {
		moved = kinds_allocate_typed(size, *kinds_descriptor_in(cell.span), caller);
		end = (const char *)kinds_descriptor_in(cell.span);
	}
	if (moved) {
		memcpy(moved, cell.span.start, size_min(size, (size_t)(end - cell.span.start)));
		GC_free(cell.span.start);
	}
	return moved;
}
