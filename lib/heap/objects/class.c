/* SPDX-License-Identifier: MIT */
/* Checks and registers classes. */
#include "heap/objects/class.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "base/sized.h"
#include "heap/spaces/block.h"

#define SIZE_LIMIT ((size_t)1 << 31)
#define NAME_MAX_KEPT 255

/* The slots must lie in the words from @first up to @size bytes, and each be of one kind. */
static _Atomic bool any_traces_in_pauses;

bool class_any_traces_in_pauses(void)
{
	return any_traces_in_pauses;
}

static const char *class_layout_fault(const struct fallow_layout *layout, size_t first, size_t size)
{
	const uint64_t slots = layout_slots(layout) | layout->natives;
	const uint64_t values = layout->ephemerons << 1;

	if (slots & ((UINT64_C(1) << first) - 1))
		return "a slot lies over the header or the length";
	if ((size / WORD < 64 && slots >> size / WORD) || layout->ephemerons >> 63)
		return "a slot lies past the end";
	if ((layout->natives & layout_slots(layout)) || (layout->strong & layout->weak) ||
	    (layout->ephemerons & values) ||
	    ((layout->strong | layout->weak) & (layout->ephemerons | values)))
		return "a slot is of two kinds";
	return NULL;
}

static const char *class_fault(const struct fallow_class_options *options)
{
	const size_t least = options->element_size ? sizeof(struct fallow_array) : WORD;
	const char *fault = class_layout_fault(&options->fixed, least / WORD, options->fixed_size);

	if (options->fixed_size < least)
		return options->element_size ? "fixed_size has no room for a struct fallow_array" :
					       "fixed_size has no room for a struct fallow_object";
	if (options->fixed_size >= SIZE_LIMIT || options->element_size >= SIZE_LIMIT)
		return "a size is 2 GiB or more";
	if ((layout_slots(&options->element) | options->element.natives) &&
	    (options->fixed_size | options->element_size) % WORD)
		return "the elements' slots would not be aligned to 8 bytes";
	if (options->trace_range && !options->trace)
		return "trace_range needs trace as well";
	if (options->traces_concurrently && !options->trace)
		return "traces_concurrently needs trace as well";
	return fault ? fault : class_layout_fault(&options->element, 0, options->element_size);
}

static void class_describe(struct class *class, const struct fallow_class_options *options)
{
	const uint64_t weak = options->fixed.weak | options->fixed.ephemerons |
			      options->element.weak | options->element.ephemerons;

	class->public.header = (uintptr_t) class << HEADER_CLASS_SHIFT;
	class->public.fixed_size = align_up(options->fixed_size, options->element_size ? 1 : WORD);
	class->public.element_size = options->element_size;
	class->fixed = options->fixed;
	class->element = options->element;
	class->trace = options->trace;
	class->trace_range = options->trace_range;
	class->traces_in_pauses = options->trace && !options->traces_concurrently;
	if (class->traces_in_pauses)
		any_traces_in_pauses = true;
	class->is_all_strong = !weak && !options->trace;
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

	if (sized_copy_in(&options.size, given ? &given->size : NULL, "fallow_class_options",
			  error))
		return NULL;
	name = options.name ? options.name : "(unnamed)";
	length = strnlen(name, NAME_MAX_KEPT);
	fault = class_fault(&options);
	if (fault) {
		error_set(error, -EINVAL, "class %.100s: %s", name, fault);
		return NULL;
	}
	class = calloc(1, sizeof(*class) + length + 1);
	if (!class) {
		error_set(error, -ENOMEM, "no memory for class %.100s", name);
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
	explicit_bzero(type, sizeof(struct class));
	free(type);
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
