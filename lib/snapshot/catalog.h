/* SPDX-License-Identifier: MIT */
/* A file's header and tables, read and checked. Everything in them can be relied on afterwards. */
#ifndef FALLOW_SNAPSHOT_CATALOG_H
#define FALLOW_SNAPSHOT_CATALOG_H

#include <fallow/snapshot.h>

#include "base/error.h"
#include "base/files/guarded-fd.h"
#include "snapshot/format.h"
#include "store/codec.h"

struct catalog {
	char *path;
	struct guarded_fd file;
	struct format_header header;
	struct format_placement placement;
	struct tables tables;
	bool has_index;
};

/* Whatever it returns, catalog_close() must follow. */
int catalog_open(struct catalog *catalog, const char *path, struct fallow_error *error);

/* Gets ready to decode. Until then, a file that was saved for an address lacks its tables of chunks and overlaps. */
int catalog_prepare(struct catalog *catalog, struct fallow_error *error);

/* The offsets in the image of such a file's native words, to be freed; or NULL. */
uint64_t *catalog_read_sites(const struct catalog *catalog, struct fallow_error *error);

void catalog_close(struct catalog *catalog);

/* Reports a fault of the file's, after its name. Returns @code. */
#define catalog_blame(catalog, error, code, format, ...) \
	error_set(error, code, "%s: " format, error_short_path((catalog)->path), ##__VA_ARGS__)

struct fallow_snapshot_info catalog_info(const struct catalog *catalog);

static inline size_t catalog_image_size(const struct catalog *catalog)
{
	return catalog->header.chunk_count * FORMAT_CHUNK;
}

/* Where a chunk begins in the file, or the last ends. */
static inline uint64_t catalog_offset(const struct catalog *catalog, size_t chunk)
{
	if (catalog->placement.address)
		return FORMAT_PLACED_WORDS + chunk * FORMAT_CHUNK;
	return chunk < catalog->header.chunk_count ? catalog->tables.chunks[chunk].offset :
						     catalog->header.tables_offset;
}

static inline const char *catalog_name(const struct catalog *catalog, uint32_t name)
{
	return catalog->tables.names + name;
}

#endif
