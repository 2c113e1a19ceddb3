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

/* Returns false if the slot refers to an object that is not being saved. */
static bool encoder_try_slot(struct encoder *encoder, const fallow_value *slot)
{
	const struct fallow_object *target = value_object(&encoder->visitor.tagging, *slot);
	const size_t offset = target ? plan_offset(encoder->plan, target) : 0;
	const size_t index = encoder_index(encoder, slot);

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

static int encoder_native(struct encoder *encoder, const fallow_value *word)
{
	const struct table_entry *given = table_find(&encoder->given, *word);
	struct table_entry *used = table_find(&encoder->used_indexes, *word);

	if (!given)
		return error_set(
			&encoder->fault, -EINVAL,
			"the %.100s at %p has %#lx at offset %zu, which is not among the native addresses",
			object_class(encoder->object)->name, (const void *)encoder->object, *word,
			encoder_index(encoder, word) * WORD);
	if (!used) {
		used = table_add(&encoder->used_indexes, *word);
		if (!used ||
		    !vector_push(&encoder->used, (uintptr_t)encoder->natives[given->value].name))
			return error_set(&encoder->fault, -ENOMEM,
					 "no memory for native addresses");
		used->value = encoder->used.count - 1;
	}
	encoder_set(encoder, encoder_index(encoder, word), FORMAT_WORD_NATIVE, used->value);
	return 0;
}

static int encoder_natives(struct encoder *encoder, fallow_value *words, uint64_t natives)
{
	for_each_slot(word, words, natives) {
		if (*word && encoder_native(encoder, word))
			return -encoder->fault.code;
	}
	return 0;
}

/* The encoder's words, kinds and offset must have been set. */
static int encoder_put(struct encoder *encoder, struct fallow_object *object)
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
	result = encoder_natives(encoder, (fallow_value *)object, class->fixed.natives);
	for (size_t i = 0; class->element.natives && !result && i < object_length(object); i++)
		result = encoder_natives(encoder, object_element(object, class, i),
					 class->element.natives);
	return result;
}

int encoder_init(struct encoder *encoder, struct plan *plan,
		 const struct fallow_snapshot_options *options)
{
	*encoder = (struct encoder){ .visitor = { plan->visitor.heap, plan->visitor.tagging,
						  encoder_strong, encoder_weak, encoder_ephemeron,
						  .is_beside_program = false },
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

/* Objects are encoded into a window that begins with a chunk, and grows to hold the largest of them. */
struct window {
	size_t first_chunk;
	size_t chunks; /* that the window has room for; all that has not been encoded into is zeros */
	uint64_t *words;
	uint8_t *kinds;
	struct format_payload payload;
	char packed[sizeof(struct format_payload) - 1];
};

static int image_write_chunk(const struct image *image, struct window *window, size_t index)
{
	const uint8_t *kinds = window->kinds + index * FORMAT_CHUNK_WORDS;
	struct format_payload *payload = &window->payload;
	struct span stored = SPAN_OF(payload);
	size_t packed = 0;

	memcpy(payload->words, window->words + index * FORMAT_CHUNK_WORDS, FORMAT_CHUNK);
	for (size_t group = 0; group < ARRAY_SIZE(payload->low); group++, kinds += 64) {
		uint64_t low = 0, high = 0;

		for (size_t bit = 0; bit < 64; bit++) {
			low |= (uint64_t)(kinds[bit] & 1) << bit;
			high |= (uint64_t)(kinds[bit] >> 1) << bit;
		}
		payload->low[group] = low;
		payload->high[group] = high;
	}
	if (image->codec)
		packed = codec_compress(image->codec, SPAN_OF(&window->packed), stored);
	if (packed)
		stored = (struct span){ window->packed, packed };
	image->tables->chunks[window->first_chunk + index] =
		(struct format_chunk){ image->output->size,
				       codec_checksum(stored.start, stored.size) };
	return output_append(image->output, stored.start, stored.size);
}

/* Writes the chunks before @chunk. Nothing has been encoded past the end of that one. */
static int image_advance(const struct image *image, struct window *window, size_t chunk)
{
	const size_t count = chunk - window->first_chunk, gone = count * FORMAT_CHUNK_WORDS;
	const size_t kept = count < window->chunks ? FORMAT_CHUNK_WORDS : 0;

	ASSERT(chunk >= window->first_chunk && count <= window->chunks);
	for (size_t i = 0; i < count; i++) {
		const int result = image_write_chunk(image, window, i);

		if (result)
			return result;
	}
	if (!count)
		return 0;
	memcpy(window->words, window->words + gone, kept * WORD);
	memcpy(window->kinds, window->kinds + gone, kept);
	memset(window->words + kept, 0, gone * WORD);
	memset(window->kinds + kept, 0, gone);
	window->first_chunk = chunk;
	return 0;
}

static int image_grow(struct window *window, size_t chunks)
{
	const size_t kept = window->chunks ? FORMAT_CHUNK_WORDS : 0;
	uint64_t *words;
	uint8_t *kinds;

	if (chunks <= window->chunks)
		return 0;
	words = calloc(chunks, FORMAT_CHUNK + FORMAT_CHUNK_WORDS);
	if (!words)
		return -ENOMEM;
	kinds = (uint8_t *)(words + chunks * FORMAT_CHUNK_WORDS);
	if (kept) {
		memcpy(words, window->words, kept * WORD);
		memcpy(kinds, window->kinds, kept);
	}
	free(window->words);
	window->words = words;
	window->kinds = kinds;
	window->chunks = chunks;
	return 0;
}

static int image_add(const struct image *image, struct window *window, struct encoder *encoder,
		     struct fallow_object *object)
{
	const uintptr_t header = plan_header(object);
	const size_t offset = plan_offset(encoder->plan, object);
	const size_t end = offset + move_size(header, object_size(object, header));
	const size_t first = offset / FORMAT_CHUNK, last = (end - 1) / FORMAT_CHUNK;
	int result = image_advance(image, window, first);

	ASSERT(offset != PLAN_ABSENT && end <= encoder->plan->size);
	if (result || (result = image_grow(window, last - first + 1)))
		return result;
	for (size_t chunk = first + 1; chunk <= last; chunk++)
		image->tables->overlaps[chunk] = (struct restored_overlap){
			(uint32_t)((chunk * FORMAT_CHUNK - offset) / WORD),
			(uint32_t)size_min(end - chunk * FORMAT_CHUNK, FORMAT_CHUNK),
		};
	encoder->offset = offset;
	encoder->words = window->words + offset % FORMAT_CHUNK / WORD;
	encoder->kinds = window->kinds + offset % FORMAT_CHUNK / WORD;
	return encoder_put(encoder, object);
}

int image_write(const struct image *image, struct encoder *encoder)
{
	const struct plan *plan = encoder->plan;
	struct window *window = calloc(1, sizeof(*window));
	int result;

	if (!window)
		return -ENOMEM;
	result = image_grow(window, 1);
	for (size_t i = 0; !result && i < plan->objects.count; i++)
		result = image_add(image, window, encoder, (void *)plan->objects.words[i]);
	if (!result)
		result = image_advance(image, window,
				       align_up(plan->size, FORMAT_CHUNK) / FORMAT_CHUNK);
	free(window->words);
	free(window);
	return result;
}
