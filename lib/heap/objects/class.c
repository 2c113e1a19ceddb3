/* SPDX-License-Identifier: MIT */
/* Checks and registers classes. */
#include "heap/objects/class.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "base/sized.h"
#include "heap/objects/class-store.h"
#include "heap/objects/padding.h"
#include "heap/spaces/block.h"

#define SIZE_LIMIT ((size_t)1 << 31)

static _Atomic bool any_traces_in_pauses, any_has_interior;

bool class_any_traces_in_pauses(void)
{
	return any_traces_in_pauses;
}

bool class_any_has_interior(void)
{
	return any_has_interior;
}

static struct layout class_layout(const struct fallow_layout *slots,
				  const struct fallow_pointers *pointers)
{
	return (struct layout){ slots->strong,	slots->weak,	    slots->ephemerons,
				slots->natives, pointers->untagged, pointers->interior };
}

/* The slots must lie in the words from @first up to @size bytes, and each be of one kind. */
static const char *class_layout_fault(const struct layout *layout, size_t first, size_t size)
{
	const uint64_t kinds[] = { layout->strong,	    layout->weak,    layout->ephemerons,
				   layout->ephemerons << 1, layout->natives, layout->untagged,
				   layout->interior };
	const uint64_t slots = layout_slots(layout) | layout->natives;
	uint64_t seen = 0;

	if (slots & ((UINT64_C(1) << first) - 1))
		return "a slot lies over the header or the length";
	if ((size / WORD < 64 && slots >> size / WORD) || layout->ephemerons >> 63)
		return "a slot lies past the end";
	for (size_t i = 0; i < ARRAY_SIZE(kinds); seen |= kinds[i++]) {
		if (seen & kinds[i])
			return "a slot is of two kinds";
	}
	return NULL;
}

static const char *class_fault(const struct fallow_class_options *options)
{
	const size_t least = options->element_size ? sizeof(struct fallow_array) : WORD;
	const struct layout fixed = class_layout(&options->fixed, &options->fixed_pointers);
	const struct layout element = class_layout(&options->element, &options->element_pointers);
	const char *fault = class_layout_fault(&fixed, least / WORD, options->fixed_size);

	if (options->fixed_size < least)
		return options->element_size ? "fixed_size has no room for a struct fallow_array" :
					       "fixed_size has no room for a struct fallow_object";
	if (options->fixed_size >= SIZE_LIMIT || options->element_size >= SIZE_LIMIT)
		return "a size is 2 GiB or more";
	if ((layout_slots(&element) | element.natives) &&
	    (options->fixed_size | options->element_size) % WORD)
		return "the elements' slots would not be aligned to 8 bytes";
	if (options->trace_range && !options->trace)
		return "trace_range needs trace as well";
	if (options->traces_concurrently && !options->trace)
		return "traces_concurrently needs trace as well";
	if (options->alignment && options->alignment != WORD &&
	    options->alignment != PADDING_ALIGNMENT)
		return "the alignment must be 8 or 16";
	if (options->id > FALLOW_CLASS_ID_MAX)
		return "the id is past 65535";
	return fault ? fault : class_layout_fault(&element, 0, options->element_size);
}

static void class_describe(struct class *class, const struct fallow_class_options *options)
{
	const uint64_t weak = options->fixed.weak | options->fixed.ephemerons |
			      options->element.weak | options->element.ephemerons;
	const bool is_aligned = options->alignment == PADDING_ALIGNMENT;

	class->fixed_size = align_up(options->fixed_size, options->element_size ? 1 : WORD);
	class->public = (struct fallow_class){
		.header =
			(uintptr_t) class << HEADER_CLASS_SHIFT | (is_aligned ? HEADER_PADDED : 0),
		.fixed_size = is_aligned ? FALLOW_SIZE_NOT_INLINE : class->fixed_size,
		.element_size = options->element_size,
		.data = options->data,
	};
	class->fixed = class_layout(&options->fixed, &options->fixed_pointers);
	class->element = class_layout(&options->element, &options->element_pointers);
	class->has_pointers = layout_pointers(&class->fixed) | layout_pointers(&class->element);
	if (class->fixed.interior | class->element.interior)
		any_has_interior = true;
	class->trace = options->trace;
	class->trace_range = options->trace_range;
	class->traces_in_pauses = options->trace && !options->traces_concurrently;
	if (class->traces_in_pauses)
		any_traces_in_pauses = true;
	class->is_all_strong = !weak && !options->trace && !class->has_pointers;
	class->is_plain = class->is_all_strong && !options->element.strong;
	class->has_slots = !class->is_plain || options->fixed.strong;
	class->magic = CLASS_MAGIC;
}

struct fallow_class *fallow_class_create(const struct fallow_class_options *given,
					 struct fallow_error *error)
{
	struct fallow_class_options options = { .size = sizeof(options) };
	const char *name, *fault;
	struct class *class;
	size_t length;
	int result;

	if (sized_copy_in(&options.size, given ? &given->size : NULL, "fallow_class_options",
			  error))
		return NULL;
	name = options.name ? options.name : "(unnamed)";
	length = strnlen(name, CLASS_NAME_MAX);
	fault = class_fault(&options);
	if (fault) {
		error_set(error, -EINVAL, "class %.100s: %s", name, fault);
		return NULL;
	}
	result = class_store_take(&class, options.id, length);
	if (result) {
		error_set(error, result,
			  result == -EEXIST ? "class %.100s: another class has its id" :
					      "no memory for class %.100s",
			  name);
		return NULL;
	}
	memcpy(class->name, name, length);
	class_describe(class, &options);
	return &class->public;
}

void fallow_class_destroy(struct fallow_class *type)
{
	if (!type)
		return;
	if (type->object)
		message_abort("class %s is a managed object, and only its heap may destroy it",
			      fallow_class_name(type));
	class_store_free(container_of(type, struct class, public));
}

void class_adopt(struct fallow_heap *heap, struct class *class, struct fallow_object *object)
{
	class->public.object = object;
	class->is_plain = false;
	heap_lock(heap);
	class->next = heap->records.classes;
	heap->records.classes = class;
	heap_unlock(heap);
}

int fallow_class_set_object(struct fallow_thread *thread, struct fallow_class *type, void *object,
			    struct fallow_error *error)
{
	struct class *class = container_of(type, struct class, public);
	const struct gc_block *block = block_of_argument(thread, object, __func__);

	if (type->object)
		return error_set(error, -EINVAL, "class %.100s has an object already", class->name);
	if (block->space != FALLOW_SPACE_NON_MOVABLE && !gc_block_is_immortal(block))
		return error_set(error, -EINVAL,
				 "the object of class %.100s must be non-movable or read-only",
				 class->name);
	class_adopt(heap_of_block(block), class, object);
	return 0;
}

const char *fallow_class_name(const struct fallow_class *type)
{
	return ((const struct class *)type)->name;
}
