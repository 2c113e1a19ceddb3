/* SPDX-License-Identifier: MIT */
/* A chunk says which of its words need relocating, so it is decoded without any other chunk, or any class. */
#include "snapshot/decode.h"

#include <string.h>

#include "base/kernel/dispose.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/message.h"

_Static_assert(sizeof(struct format_payload) <= INPUT_PART_MAX, "a chunk is read as one part");

#define for_each_bit(index, first, bits)                                                       \
	for (uint64_t index, index##_bits = (bits);                                            \
	     index##_bits && ((index) = (first) + (size_t)__builtin_ctzl(index##_bits), true); \
	     index##_bits &= index##_bits - 1)

int decoder_open(struct decoder *decoder, struct catalog *catalog, const struct bindings *bindings)
{
	struct span scratch = { .size = align_up(FORMAT_CHUNK + sizeof(struct format_payload),
						 geometry_page()) };
	int result = sys_map(&scratch, SYS_PLACE_ANYWHERE);

	if (result)
		return result;
	sys_advise(scratch, MADV_DONTFORK);
	*decoder = (struct decoder){ .catalog = catalog, .bindings = bindings, .scratch = scratch };
	result = input_open(&decoder->input, catalog->file.number);
	if (result)
		dispose(scratch);
	return result;
}

void decoder_close(struct decoder *decoder)
{
	input_close(&decoder->input);
	dispose(decoder->scratch);
}

/* @payload may be at any alignment. Returns whether every index and distance was in range. */
static ALWAYS_INLINE bool decoder_relocate(const struct catalog *catalog,
					   const struct bindings *bindings, size_t chunk,
					   const char *payload, uint64_t *restrict words)
{
	const size_t image_size = catalog_image_size(catalog), start = chunk * FORMAT_CHUNK;
	const size_t classes = catalog->header.class_count, natives = catalog->header.native_count;
	const uintptr_t base = bindings ? bindings->base : 0;

	for (size_t first = 0; first < FORMAT_CHUNK_WORDS; first += 64) {
		uint64_t low, high;

		memcpy(words + first, payload + first * WORD, 64 * WORD);
		memcpy(&low, payload + offsetof(struct format_payload, low) + first / 8, WORD);
		memcpy(&high, payload + offsetof(struct format_payload, high) + first / 8, WORD);
		for_each_bit(i, first, low & ~high) {
			const size_t offset = (words[i] + start + i * WORD) & FORMAT_DISTANCE_MASK;

			if (unlikely(offset >= image_size))
				return false;
			words[i] = decode_reference(words[i], base + offset);
		}
		for_each_bit(i, first, high & ~low) {
			const size_t index = words[i] >> HEADER_CLASS_SHIFT;

			if (unlikely(index >= classes))
				return false;
			if (bindings)
				words[i] =
					bindings->headers[index] | (words[i] & FORMAT_HEADER_KEPT);
		}
		for_each_bit(i, first, low & high) {
			if (unlikely(words[i] >= natives))
				return false;
			if (bindings)
				words[i] = bindings->natives[words[i]];
		}
	}
	return true;
}

int decoder_read(struct decoder *decoder, size_t chunk, size_t horizon, char *to,
		 struct fallow_error *error)
{
	struct catalog *catalog = decoder->catalog;
	const uint64_t offset = catalog_offset(catalog, chunk);
	const struct span unpacked = { decoder->scratch.start + FORMAT_CHUNK,
				       sizeof(struct format_payload) };
	struct span stored = { .size = catalog_offset(catalog, chunk + 1) - offset };
	const int result =
		input_read(&decoder->input, offset, catalog_offset(catalog, horizon), &stored);
	const bool is_packed = stored.size < unpacked.size;
	const char *payload = is_packed ? unpacked.start : stored.start, *fault = NULL;

	ASSERT(chunk < catalog->header.chunk_count);
	if (result)
		return catalog_blame(
			catalog, error, result, "cannot read the chunk at offset %lu: %s", offset,
			result == -ENODATA ? "the file has been truncated" : message_error(result));
	if (codec_checksum(stored.start, stored.size) != catalog->tables.chunks[chunk].checksum)
		fault = "its checksum is wrong";
	else if (is_packed && !codec_decompress(&catalog->codec, unpacked, stored))
		fault = "it does not decompress";
	else if (decoder->bindings ?
			 !decoder_relocate(catalog, decoder->bindings, chunk, payload, (void *)to) :
			 !decoder_relocate(catalog, NULL, chunk, payload, (void *)to))
		fault = "it refers to something that the file does not have";
	return fault ? catalog_blame(catalog, error, -EBADMSG,
				     "the chunk at offset %lu is damaged: %s", offset, fault) :
		       0;
}

int decode_all(struct catalog *catalog, const struct bindings *bindings, struct fallow_error *error)
{
	const size_t count = catalog->header.chunk_count;
	struct decoder decoder;
	int result = decoder_open(&decoder, catalog, bindings);

	if (result)
		return catalog_blame(catalog, error, result, "there is no memory to read it");
	for (size_t i = 0; !result && i < count; i++)
		result = decoder_read(&decoder, i, count,
				      bindings ? (char *)bindings->base + i * FORMAT_CHUNK :
						 decoder.scratch.start,
				      error);
	decoder_close(&decoder);
	return result;
}
