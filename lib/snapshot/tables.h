/* SPDX-License-Identifier: MIT */
/* Where the tables at the end of a file lie, in a buffer that holds them all. */
#ifndef FALLOW_SNAPSHOT_TABLES_H
#define FALLOW_SNAPSHOT_TABLES_H

#include "snapshot/format.h"

struct tables {
	struct format_chunk *chunks; /* the buffer's start */
	struct restored_overlap *overlaps;
	struct format_root *roots;
	struct format_class *classes;
	struct format_native *natives;
	char *names;
};

/* The bytes in all but the names. */
static inline size_t tables_size(const struct format_header *header)
{
	return header->chunk_count *
		       (sizeof(struct format_chunk) + sizeof(struct restored_overlap)) +
	       header->root_count * sizeof(struct format_root) +
	       header->class_count * sizeof(struct format_class) +
	       header->native_count * sizeof(struct format_native);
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
