/* SPDX-License-Identifier: MIT */
/* For an address, each chunk is relocated as it is written, and the bitmaps and sites follow the last. */
#include "snapshot/image.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "heap/objects/class-store.h"
#include "heap/objects/move.h"
#include "snapshot/decode.h"

/* Objects are encoded into a window that begins with a chunk, and grows to hold the largest of them. */
struct window {
	size_t first_chunk;
	size_t chunks; /* that the window has room for; all that has not been encoded into is zeros */
	uint64_t *words;
	uint8_t *kinds;
	const struct plan *plan;
	struct vector maps;  /* for an address: those of all chunks so far */
	struct vector sites; /* likewise */
	struct format_payload payload;
	char packed[sizeof(struct format_payload) - 1];
};

/* The header that an object has in place, from the @word that stands for it. */
static uint64_t image_place_header(const struct plan *plan, uint64_t word)
{
	const struct class *class =
		(const struct class *)plan->classes.words[word >> HEADER_CLASS_SHIFT];

	return (CLASS_STORE_START + class_store_id(class) * CLASS_STORE_STEP)
		       << HEADER_CLASS_SHIFT |
	       (class->public.header & HEADER_PADDED) | (class->has_slots ? HEADER_BARRIER : 0) |
	       (word & FORMAT_HEADER_KEPT);
}

static int image_place_chunk(const struct image *image, struct window *window, size_t index)
{
	const size_t chunk = window->first_chunk + index;
	const uint8_t *kinds = window->kinds + index * FORMAT_CHUNK_WORDS;
	struct format_payload *payload = &window->payload;

	for (size_t i = 0, offset = chunk * FORMAT_CHUNK; i < FORMAT_CHUNK_WORDS;
	     i++, offset += WORD) {
		uint64_t *word = &payload->words[i];

		if (kinds[i] == FORMAT_WORD_REFERENCE)
			*word = decode_reference(*word,
						 image->placement->address +
							 ((*word + offset) & FORMAT_DISTANCE_MASK));
		else if (kinds[i] == FORMAT_WORD_HEADER)
			*word = image_place_header(window->plan, *word);
		else if (kinds[i] == FORMAT_WORD_NATIVE && !vector_push(&window->sites, offset))
			return -ENOMEM;
	}
	if (!vector_reserve(&window->maps, FORMAT_MAPS_SIZE / WORD))
		return -ENOMEM;
	memcpy(window->maps.words + window->maps.count, (char *)payload + FORMAT_CHUNK,
	       FORMAT_MAPS_SIZE);
	window->maps.count += FORMAT_MAPS_SIZE / WORD;
	image->tables->chunks[chunk] =
		(struct format_chunk){ image->output->size,
				       codec_checksum(payload->words, FORMAT_CHUNK) +
					       codec_checksum(payload->low, FORMAT_MAPS_SIZE) };
	return output_append(image->output, payload->words, FORMAT_CHUNK);
}

static int image_finish_placing(const struct image *image, const struct window *window)
{
	image->placement->site_count = window->sites.count;
	image->placement->sites_checksum =
		codec_checksum(window->sites.words, window->sites.count * WORD);
	return output_append(image->output, window->maps.words, window->maps.count * WORD) ?:
		       output_append(image->output, window->sites.words,
				     window->sites.count * WORD);
}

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
	if (image->placement)
		return image_place_chunk(image, window, index);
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
	window->plan = plan;
	result = image_grow(window, 1);
	for (size_t i = 0; !result && i < plan->objects.count; i++)
		result = image_add(image, window, encoder, (void *)plan->objects.words[i]);
	if (!result)
		result = image_advance(image, window,
				       align_up(plan->size, FORMAT_CHUNK) / FORMAT_CHUNK);
	if (!result && image->placement)
		result = image_finish_placing(image, window);
	vector_free(&window->maps);
	vector_free(&window->sites);
	free(window->words);
	free(window);
	return result;
}
