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

int decoder_open(struct decoder *decoder, struct catalog *catalog, const struct bindings *bindings,
		 bool reads_ahead)
{
	struct span scratch = { .size = align_up(FORMAT_CHUNK + sizeof(struct format_payload),
						 geometry_page()) };
	int result = sys_map(&scratch, SYS_PLACE_ANYWHERE);

	if (result)
		return result;
	sys_advise(scratch, MADV_DONTFORK);
	*decoder = (struct decoder){ .catalog = catalog, .bindings = bindings, .scratch = scratch };
	result = input_open(&decoder->input, catalog->file.number, reads_ahead);
	if (!result && !catalog->placement.address && !(result = codec_open(&decoder->codec, NULL)))
		sys_advise(decoder->codec.workspace, MADV_DONTFORK);
	if (result)
		decoder_close(decoder);
	return result;
}

void decoder_close(struct decoder *decoder)
{
	input_close(&decoder->input);
	codec_close(&decoder->codec);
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

/* As decoder_relocate(), for the @words of a file that was saved for an address, which are in place already. */
static bool decoder_rebase(const struct catalog *catalog, const struct bindings *bindings,
			   const struct format_payload *maps, uint64_t *words)
{
	const struct format_placement *placement = &catalog->placement;
	const uint64_t address_mask = ADDRESS_MASK & ~catalog->header.tag_mask;
	bool is_sound = true;

	for (size_t first = 0; first < FORMAT_CHUNK_WORDS; first += 64) {
		const uint64_t low = maps->low[first / 64], high = maps->high[first / 64];

		for_each_bit(i, first, low & ~high) {
			is_sound &= (words[i] & address_mask) - placement->address <
				    catalog_image_size(catalog);
			words[i] += bindings ? bindings->base - placement->address : 0;
		}
		for_each_bit(i, first, high & ~low) {
			const size_t id =
				((words[i] >> HEADER_CLASS_SHIFT) - placement->class_start) /
				placement->class_step;

			if (id > FALLOW_CLASS_ID_MAX || (bindings && !bindings->headers_by_id[id]))
				return false;
			words[i] = bindings ? bindings->headers_by_id[id] |
						      (words[i] & FORMAT_HEADER_KEPT) :
					      0;
		}
		for_each_bit(i, first, low & high) {
			if (words[i] >= catalog->header.native_count)
				return false;
			words[i] = bindings ? bindings->natives[words[i]] : 0;
		}
	}
	return is_sound;
}

static const char wrong_checksum[] = "its checksum is wrong";
static const char out_of_range[] = "it refers to something that the file does not have";

static struct format_payload *decoder_payload(const struct decoder *decoder)
{
	return (struct format_payload *)(void *)(decoder->scratch.start + FORMAT_CHUNK);
}

/* These two return what is wrong with the chunk, or NULL. */
static const char *decoder_unpack(struct decoder *decoder, size_t chunk, struct span stored,
				  char *to)
{
	const struct catalog *catalog = decoder->catalog;
	const struct span unpacked = SPAN_OF(decoder_payload(decoder));
	const bool is_packed = stored.size < unpacked.size;
	const char *payload = is_packed ? unpacked.start : stored.start;

	if (codec_checksum(stored.start, stored.size) != catalog->tables.chunks[chunk].checksum)
		return wrong_checksum;
	if (is_packed && !codec_decompress(&decoder->codec, unpacked, stored))
		return "it does not decompress";
	if (decoder->bindings ?
		    decoder_relocate(catalog, decoder->bindings, chunk, payload, (void *)to) :
		    decoder_relocate(catalog, NULL, chunk, payload, (void *)to))
		return NULL;
	return out_of_range;
}

static const char *decoder_displace(const struct decoder *decoder, size_t chunk, struct span stored,
				    char *to)
{
	const struct format_payload *maps = decoder_payload(decoder);

	if (codec_checksum(stored.start, stored.size) +
		    codec_checksum(maps->low, FORMAT_MAPS_SIZE) !=
	    decoder->catalog->tables.chunks[chunk].checksum)
		return wrong_checksum;
	return decoder_rebase(decoder->catalog, decoder->bindings, maps,
			      memcpy(to, stored.start, stored.size)) ?
		       NULL :
		       out_of_range;
}

static int decoder_read_maps(struct decoder *decoder, size_t chunk)
{
	struct transfer maps = {
		.bytes = { (char *)decoder_payload(decoder)->low, FORMAT_MAPS_SIZE },
		.offset = format_placed_maps(&decoder->catalog->header) + chunk * FORMAT_MAPS_SIZE,
		.state = TRANSFER_DEFERRED
	};

	return ring_finish(&decoder->input.ring, &maps);
}

int decoder_read(struct decoder *decoder, size_t chunk, size_t horizon, char *to,
		 struct fallow_error *error)
{
	struct catalog *catalog = decoder->catalog;
	const uint64_t offset = catalog_offset(catalog, chunk);
	struct span stored = { .size = catalog_offset(catalog, chunk + 1) - offset };
	const int result =
		input_read(&decoder->input, offset, catalog_offset(catalog, horizon), &stored) ?:
			catalog->placement.address ? decoder_read_maps(decoder, chunk) :
						     0;
	const char *fault;

	ASSERT(chunk < catalog->header.chunk_count);
	/* A bare thread must not format a message. */
	if (result && !error)
		return result;
	if (result)
		return catalog_blame(
			catalog, error, result, "cannot read the chunk at offset %lu: %s", offset,
			result == -ENODATA ? "the file has been truncated" : message_error(result));
	fault = catalog->placement.address ? decoder_displace(decoder, chunk, stored, to) :
					     decoder_unpack(decoder, chunk, stored, to);
	if (fault && !error)
		return -EBADMSG;
	return fault ? catalog_blame(catalog, error, -EBADMSG,
				     "the chunk at offset %lu is damaged: %s", offset, fault) :
		       0;
}
