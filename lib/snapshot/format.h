/* SPDX-License-Identifier: MIT */
/* Versions 1 and 2 of the file, which Documentation/snapshots.md describes. Nothing here may ever change. */
#ifndef FALLOW_SNAPSHOT_FORMAT_H
#define FALLOW_SNAPSHOT_FORMAT_H

#include <string.h>

#include "heap/spaces/restored.h"
#include "store/codec.h"

#define FORMAT_MAGIC "\211FALLOW\n"
#define FORMAT_VERSION_PLAIN 1
#define FORMAT_VERSION_PLACED 2 /* saved for an address */
#define FORMAT_VERSION_LAST FORMAT_VERSION_PLACED
#define FORMAT_COMPRESSED 1
#define FORMAT_REFERS_OUTSIDE 2 /* a slot or a root refers to a constant */

#define FORMAT_CHUNK ((size_t)65536)
#define FORMAT_CHUNK_WORDS (FORMAT_CHUNK / WORD)
#define FORMAT_IMAGE_MAX (32 * GIB - FORMAT_CHUNK)
#define FORMAT_NAMES_MAX ((size_t)1 << 20) /* of each kind */
#define FORMAT_NAME_MAX 255

/* The bits of a reference that hold its distance from its slot, or a root's from the image's start. */
#define FORMAT_DISTANCE_MASK (32 * GIB - WORD)

/* The bits of a header that are kept: the embedder's, and whether a hash follows the object. */
#define FORMAT_HEADER_KEPT (0xff00 | HEADER_HASHED | HEADER_HASH_STORED)
#define FORMAT_NO_OBJECT UINT64_MAX

struct format_header {
	char magic[8];
	uint32_t version;
	uint32_t flags;
	uint64_t file_size;
	uint64_t tables_offset;
	uint64_t tables_checksum;
	uint64_t tag_mask;
	uint64_t tag;
	uint64_t cleared;
	uint64_t object_count;
	uint64_t fingerprint;
	uint32_t chunk_count;
	uint32_t root_count;
	uint32_t class_count;
	uint32_t native_count;
	uint64_t checksum; /* of all the fields before it */
};

/* In version 2 this follows the header. All zeros stand for none. */
struct format_placement {
	uint64_t address;
	uint64_t class_start; /* a class lay this far on, and a step further for each of its id */
	uint64_t class_step;
	uint64_t site_count; /* of native words */
	uint64_t sites_checksum;
	uint64_t
		index_checksum; /* of the tables of chunks and overlaps, which the header's leaves out */
	uint64_t checksum;	/* of all the fields before it */
};

#define FORMAT_ADDRESS_STEP (2 * MIB)
#define FORMAT_ADDRESS_END (UINT64_C(1) << 47)
#define FORMAT_MAPS_SIZE (2 * FORMAT_CHUNK_WORDS / CHAR_BIT)

/* Version 2 has all the chunks' words from here, then their bitmaps, and then the sites. */
#define FORMAT_PLACED_WORDS FORMAT_CHUNK

static inline uint64_t format_placed_maps(const struct format_header *header)
{
	return FORMAT_PLACED_WORDS + header->chunk_count * FORMAT_CHUNK;
}

static inline uint64_t format_placed_sites(const struct format_header *header)
{
	return format_placed_maps(header) + header->chunk_count * FORMAT_MAPS_SIZE;
}

struct format_chunk {
	uint64_t offset; /* it ends where the next begins, or the tables do */
	uint64_t checksum;
};

enum format_root_kind {
	FORMAT_ROOT_PLAIN,
	FORMAT_ROOT_REFERENCE,
	FORMAT_ROOT_CONSTANT, /* its value is a native address's index */
};

struct format_root {
	uint32_t name; /* an offset among the names */
	uint32_t kind; /* without FORMAT_REFERS_OUTSIDE, anything but 0 is a reference */
	uint64_t value;
};

struct format_class {
	uint32_t name;
	uint32_t id; /* 0 in version 1 */
	uint64_t fingerprint;
	uint64_t object; /* its offset in the image, or FORMAT_NO_OBJECT */
};

struct format_native {
	uint32_t name;
	uint32_t zero;
};

enum format_word {
	FORMAT_WORD_PLAIN,
	FORMAT_WORD_REFERENCE,
	FORMAT_WORD_HEADER, /* has its class's index in place of the address */
	FORMAT_WORD_NATIVE, /* is an index */
};

static inline bool format_root_is_constant(const struct format_root *root,
					   const struct format_header *header)
{
	return root->kind == FORMAT_ROOT_CONSTANT && (header->flags & FORMAT_REFERS_OUTSIDE);
}

/* A chunk before compression. Each word's enum format_word has its low bit in one map, its high in the other. */
struct format_payload {
	uint64_t words[FORMAT_CHUNK_WORDS];
	uint64_t low[FORMAT_CHUNK_WORDS / 64];
	uint64_t high[FORMAT_CHUNK_WORDS / 64];
};

_Static_assert(sizeof(struct format_header) == 104 && sizeof(struct restored_overlap) == 8 &&
		       FORMAT_CHUNK == RESTORED_CHUNK && RESTORED_WHOLE == 4096 &&
		       FORMAT_HEADER_KEPT == 0xff0c,
	       "files have been written in this format");

/* A class with no plain addresses and no alignment has only so many. */
#define FORMAT_PLAIN_FACTS 12

/* A hash of everything in a class that its instances' bytes depend on. */
static inline uint64_t format_fingerprint(const struct class *class)
{
	const uint64_t facts[] = {
		codec_checksum(class->name, strlen(class->name)),
		class->fixed_size,
		class->fixed.strong,
		class->fixed.weak,
		class->fixed.ephemerons,
		class->fixed.natives,
		class->public.element_size,
		class->element.strong,
		class->element.weak,
		class->element.ephemerons,
		class->element.natives,
		class->trace != NULL,
		class->fixed.untagged,
		class->fixed.interior,
		class->element.untagged,
		class->element.interior,
		(class->public.header & HEADER_PADDED) != 0,
	};
	const size_t count = class->has_pointers || (class->public.header & HEADER_PADDED) ?
				     ARRAY_SIZE(facts) :
				     FORMAT_PLAIN_FACTS;

	return codec_checksum(facts, count * sizeof(*facts));
}

/* Where the tables at the end of a file lie, in a buffer that holds them all. */
struct tables {
	struct format_chunk *chunks; /* the buffer's start */
	struct restored_overlap *overlaps;
	struct format_root *roots;
	struct format_class *classes;
	struct format_native *natives;
	char *names;
};

/* The bytes in the first two. */
static inline size_t tables_index_size(const struct format_header *header)
{
	return header->chunk_count *
	       (sizeof(struct format_chunk) + sizeof(struct restored_overlap));
}

/* The bytes in all but the names. */
static inline size_t tables_size(const struct format_header *header)
{
	return tables_index_size(header) + header->root_count * sizeof(struct format_root) +
	       header->class_count * sizeof(struct format_class) +
	       header->native_count * sizeof(struct format_native);
}

/* The bytes in them all, if every name is of the greatest length. */
static inline size_t tables_size_max(const struct format_header *header)
{
	const size_t names =
		(size_t)header->root_count + header->class_count + header->native_count;

	return tables_size(header) + names * (FORMAT_NAME_MAX + 1);
}

static inline struct tables tables_in(void *buffer, const struct format_header *header)
{
	struct tables tables = { .chunks = buffer };

	tables.overlaps = (void *)(tables.chunks + header->chunk_count);
	tables.roots = (void *)(tables.overlaps + header->chunk_count);
	tables.classes = (void *)(tables.roots + header->root_count);
	tables.natives = (void *)(tables.classes + header->class_count);
	tables.names = (void *)(tables.natives + header->native_count);
	return tables;
}

#endif
