/* SPDX-License-Identifier: MIT */
/*
 * Copies each object, and then replaces each word that depends on this process. The heap is not
 * changed.
 */
#include "snapshot/encode.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "heap/objects/move.h"

static struct encoder *encoder_of(struct fallow_visitor *visitor)
{
	return container_of(visitor, struct encoder, visitor);
}

static size_t encoder_index(const struct encoder *encoder, const fallow_value *slot)
{
	return (size_t)(slot - (const fallow_value *)encoder->object);
}

static void encoder_set(struct encoder *encoder, size_t index, enum format_word kind, uint64_t word)
{
	encoder->words[index] = word;
	encoder->kinds[index] = (uint8_t)kind;
}

long encoder_use_native(struct encoder *encoder, uintptr_t address)
{
	const struct table_entry *given = table_find(&encoder->given, address);
	struct table_entry *used = table_find(&encoder->used_indexes, address);

	if (!given)
		return -ENOENT;
	if (!used) {
		used = table_add(&encoder->used_indexes, address);
		if (!used ||
		    !vector_push(&encoder->used, (uintptr_t)encoder->natives[given->value].name))
			return error_set(&encoder->fault, -ENOMEM,
					 "no memory for native addresses");
		used->value = encoder->used.count - 1;
	}
	return (long)used->value;
}

static int encoder_native(struct encoder *encoder, const fallow_value *word)
{
	const long index = encoder_use_native(encoder, *word);

	if (index == -ENOENT)
		return error_set(
			&encoder->fault, -EINVAL,
			"the %.100s at %p has %#lx at offset %zu, which is not among the native addresses",
			object_class(encoder->object)->name, (const void *)encoder->object, *word,
			encoder_index(encoder, word) * WORD);
	if (index < 0)
		return (int)index;
	encoder_set(encoder, encoder_index(encoder, word), FORMAT_WORD_NATIVE, (uint64_t)index);
	return 0;
}

/* Returns false if the slot refers to an object that is not being saved. */
static bool encoder_try_slot(struct encoder *encoder, const fallow_value *slot)
{
	const struct fallow_object *target = value_object(&encoder->visitor.tagging, *slot);
	const size_t offset = target ? plan_offset(encoder->plan, target) : 0;
	const size_t index = encoder_index(encoder, slot);

	if (target && !value_object(&encoder->plan->visitor.tagging, *slot)) {
		encoder->has_constants = true;
		encoder_native(encoder, slot);
		return true;
	}
	if (target && offset != PLAN_ABSENT)
		encoder_set(
			encoder, index, FORMAT_WORD_REFERENCE,
			encode_reference(*slot, target, offset - encoder->offset - index * WORD));
	return offset != PLAN_ABSENT;
}

static void encoder_clear_slot(struct encoder *encoder, const fallow_value *slot)
{
	encoder_set(encoder, encoder_index(encoder, slot), FORMAT_WORD_PLAIN,
		    encoder->visitor.tagging.cleared);
}

static struct fallow_object *encoder_strong(struct fallow_visitor *visitor,
					    struct fallow_object *object, const fallow_value *slot)
{
	if (slot)
		encoder_try_slot(encoder_of(visitor), slot);
	return object;
}

static void encoder_weak(struct fallow_visitor *visitor, fallow_value *slot)
{
	if (!encoder_try_slot(encoder_of(visitor), slot))
		encoder_clear_slot(encoder_of(visitor), slot);
}

static void encoder_ephemeron(struct fallow_visitor *visitor, fallow_value *key,
			      fallow_value *value)
{
	struct encoder *encoder = encoder_of(visitor);

	if (encoder_try_slot(encoder, key) && encoder_try_slot(encoder, value))
		return;
	encoder_clear_slot(encoder, key);
	encoder_clear_slot(encoder, value);
}

static void encoder_pointer(struct fallow_visitor *visitor, uintptr_t *word, enum pointer_kind kind)
{
	struct encoder *encoder = encoder_of(visitor);
	const struct fallow_object *target = plan_find_object(encoder->plan, *word, kind);
	const size_t index = encoder_index(encoder, word), inside = *word - (uintptr_t)target;

	if (target)
		encoder_set(encoder, index, FORMAT_WORD_REFERENCE,
			    ((plan_offset(encoder->plan, target) + inside - encoder->offset -
			      index * WORD) &
			     FORMAT_DISTANCE_MASK) |
				    inside % WORD);
	else if (*word)
		encoder_native(encoder, word);
}

static int encoder_natives(struct encoder *encoder, fallow_value *words, uint64_t natives)
{
	for_each_slot(word, words, natives) {
		if (*word && encoder_native(encoder, word))
			return -encoder->fault.code;
	}
	return 0;
}

int encoder_put(struct encoder *encoder, struct fallow_object *object)
{
	const uintptr_t header = plan_header(object);
	const struct class *class = header_class(header);
	const size_t size = object_size(object, header);
	const bool gains_hash = move_size(header, size) != size;
	const uint64_t index = table_find(&encoder->plan->class_indexes, (uintptr_t) class)->value;
	int result;

	ASSERT(encoder->offset == plan_offset(encoder->plan, object));
	encoder->object = object;
	memcpy(encoder->words, object, size);
	if (gains_hash)
		encoder->words[size / WORD] = move_hash_here(object);
	encoder_set(encoder, 0, FORMAT_WORD_HEADER,
		    index << HEADER_CLASS_SHIFT | (header & FORMAT_HEADER_KEPT) |
			    (gains_hash ? HEADER_HASH_STORED : 0));
	visit_object(&encoder->visitor, object);
	result = -encoder->fault.code ?:
			 encoder_natives(encoder, (fallow_value *)object, class->fixed.natives);
	for (size_t i = 0; class->element.natives && !result && i < object_length(object); i++)
		result = encoder_natives(encoder, object_element(object, class, i),
					 class->element.natives);
	return result;
}

int encoder_init(struct encoder *encoder, struct plan *plan,
		 const struct fallow_snapshot_options *options)
{
	*encoder = (struct encoder){ .visitor = { plan->visitor.heap, plan_blind_tagging(plan),
						  encoder_strong, encoder_weak, encoder_ephemeron,
						  encoder_pointer, .is_beside_program = false },
				     .plan = plan,
				     .natives = options->natives };
	/* Where a linker has given two functions one address, the first name serves. */
	for (size_t i = options->native_count; i--;) {
		struct table_entry *entry;

		if (!options->natives[i].address)
			continue;
		entry = table_add(&encoder->given, options->natives[i].address);
		if (!entry)
			return error_set(&encoder->fault, -ENOMEM,
					 "no memory for native addresses");
		entry->value = i;
	}
	return 0;
}

void encoder_free(struct encoder *encoder)
{
	table_free(&encoder->given);
	table_free(&encoder->used_indexes);
	vector_free(&encoder->used);
}
