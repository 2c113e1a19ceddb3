/* SPDX-License-Identifier: MIT */
/* Opens a file, and refuses it before anything is sized by a number that has not been checked. */
#include "snapshot/catalog.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files/io.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "store/ring.h"

static int catalog_read(const struct catalog *catalog, struct span bytes, uint64_t offset,
			struct fallow_error *error)
{
	struct transfer read = { .bytes = bytes, .offset = offset, .state = TRANSFER_DEFERRED };
	const int result = ring_finish(&(struct ring){ .file = catalog->file.number }, &read);

	return result ? catalog_blame(catalog, error, result, "%s", message_error(result)) : 0;
}

static bool catalog_counts_fit(const struct format_header *header)
{
	return !(header->flags & ~(uint32_t)(FORMAT_COMPRESSED | FORMAT_REFERS_OUTSIDE)) &&
	       header->chunk_count <= FORMAT_IMAGE_MAX / FORMAT_CHUNK &&
	       header->root_count <= FORMAT_NAMES_MAX && header->class_count <= FORMAT_NAMES_MAX &&
	       header->native_count <= FORMAT_NAMES_MAX &&
	       header->tables_offset >= sizeof(*header) &&
	       header->tables_offset <= header->file_size &&
	       header->file_size - header->tables_offset >= tables_size(header) &&
	       header->file_size - header->tables_offset <= tables_size_max(header);
}

/* Only the magic and the version are certain to be where they are in a later format. */
static int catalog_read_header(struct catalog *catalog, size_t file_size,
			       struct fallow_error *error)
{
	struct format_header *header = &catalog->header;
	const size_t size = size_min(file_size, sizeof(*header));
	const int result = catalog_read(catalog, (struct span){ (char *)header, size }, 0, error);

	if (result)
		return result;
	if (!size ||
	    memcmp(header->magic, FORMAT_MAGIC, size_min(size, sizeof(header->magic))) != 0)
		return catalog_blame(catalog, error, -EBADMSG, "it is %s",
				     size ? "not a snapshot" : "empty");
	if (header->version > FORMAT_VERSION_LAST)
		return catalog_blame(
			catalog, error, -EPROTO,
			"its format is version %u, and this library reads up to version %d",
			header->version, FORMAT_VERSION_LAST);
	if (size < sizeof(*header))
		return catalog_blame(catalog, error, -EBADMSG,
				     "it is truncated, inside its header");
	if (!header->version ||
	    header->checksum != codec_checksum(header, offsetof(struct format_header, checksum)))
		return catalog_blame(catalog, error, -EBADMSG, "its header is damaged");
	if (file_size != header->file_size)
		return catalog_blame(catalog, error, -EBADMSG,
				     "it is %s: it has %zu bytes, not %lu",
				     file_size < header->file_size ? "truncated" : "too long",
				     file_size, header->file_size);
	if (!catalog_counts_fit(header))
		return catalog_blame(catalog, error, -EBADMSG,
				     "its header has sizes or counts past the format's limits");
	return 0;
}

static int catalog_read_placement(struct catalog *catalog, struct fallow_error *error)
{
	const struct format_header *header = &catalog->header;
	struct format_placement *placement = &catalog->placement;
	const bool has_room = header->tables_offset >= format_placed_sites(header);
	const int result =
		has_room ? catalog_read(catalog, SPAN_OF(placement), sizeof(*header), error) : 0;

	if (result)
		return result;
	if (!has_room ||
	    placement->checksum !=
		    codec_checksum(placement, offsetof(struct format_placement, checksum)) ||
	    (header->flags & FORMAT_COMPRESSED) || !placement->address ||
	    placement->address % FORMAT_ADDRESS_STEP ||
	    placement->address > FORMAT_ADDRESS_END - catalog_image_size(catalog) ||
	    !placement->class_step ||
	    placement->site_count != (header->tables_offset - format_placed_sites(header)) / WORD)
		return catalog_blame(catalog, error, -EBADMSG, "its header is damaged");
	return 0;
}

static bool catalog_chunks_are_sound(const struct catalog *catalog)
{
	if (!catalog->placement.address &&
	    catalog_offset(catalog, 0) != sizeof(struct format_header))
		return false;
	for (size_t i = 0; i < catalog->header.chunk_count; i++) {
		const struct restored_overlap overlap = catalog->tables.overlaps[i];
		const uint64_t size = catalog_offset(catalog, i + 1) - catalog_offset(catalog, i);

		if (!size || size > sizeof(struct format_payload) || overlap.bytes > FORMAT_CHUNK ||
		    overlap.bytes % WORD || overlap.words_before > i * FORMAT_CHUNK_WORDS)
			return false;
	}
	return true;
}

/* The tables have a zero after them, so that every name ends. */
static bool catalog_entries_are_sound(const struct catalog *catalog, size_t names_size)
{
	const struct tables *tables = &catalog->tables;
	const size_t image_size = catalog_image_size(catalog);
	bool sound = true;

	for (size_t i = 0; sound && i < catalog->header.root_count; i++) {
		const struct format_root *root = &tables->roots[i];

		sound = root->name < names_size &&
			(format_root_is_constant(root, &catalog->header) ?
				 root->value < catalog->header.native_count :
				 !root->kind ||
					 (root->value & FORMAT_DISTANCE_MASK) < image_size) &&
			(!i || strncmp(catalog_name(catalog, root[-1].name),
				       catalog_name(catalog, root->name), FORMAT_NAME_MAX) < 0);
	}
	for (size_t i = 0; sound && i < catalog->header.class_count; i++) {
		const struct format_class *class = &tables->classes[i];

		sound = class->name < names_size &&
			(!catalog->placement.address || class->id <= FALLOW_CLASS_ID_MAX) &&
			(class->object == FORMAT_NO_OBJECT ||
			 (class->object < image_size && class->object % WORD == 0));
	}
	for (size_t i = 0; sound && i < catalog->header.native_count; i++)
		sound = tables->natives[i].name < names_size;
	return sound;
}

static int catalog_blame_tables(const struct catalog *catalog, struct fallow_error *error)
{
	return catalog_blame(catalog, error, -EBADMSG, "its tables, at offset %lu, are damaged",
			     catalog->header.tables_offset);
}

/* Reads the @part of the tables' buffer, which must have this @checksum. */
static int catalog_read_part(const struct catalog *catalog, struct span part, uint64_t checksum,
			     struct fallow_error *error)
{
	const size_t offset = (size_t)(part.start - (char *)catalog->tables.chunks);
	const int result =
		catalog_read(catalog, part, catalog->header.tables_offset + offset, error);

	return result || checksum == codec_checksum(part.start, part.size) ?
		       result :
		       catalog_blame_tables(catalog, error);
}

static int catalog_read_tables(struct catalog *catalog, struct fallow_error *error)
{
	const struct format_header *header = &catalog->header;
	const size_t size = header->file_size - header->tables_offset;
	const size_t skipped = catalog->placement.address ? tables_index_size(header) : 0;
	char *buffer = calloc(size + 1, 1);
	int result;

	if (!buffer)
		return catalog_blame(catalog, error, -ENOMEM, "there is no memory for its tables");
	catalog->tables = tables_in(buffer, header);
	catalog->has_index = !catalog->placement.address;
	result = catalog_read_part(catalog, span_between(buffer + skipped, buffer + size),
				   header->tables_checksum, error);
	if (!result && ((catalog->has_index && !catalog_chunks_are_sound(catalog)) ||
			!catalog_entries_are_sound(catalog, size - tables_size(header))))
		return catalog_blame_tables(catalog, error);
	return result;
}

int catalog_prepare(struct catalog *catalog, struct fallow_error *error)
{
	const struct span index = { (char *)catalog->tables.chunks,
				    tables_index_size(&catalog->header) };
	int result = catalog->placement.address ? 0 : codec_load(error);

	if (result || catalog->has_index)
		return result;
	result = catalog_read_part(catalog, index, catalog->placement.index_checksum, error);
	if (!result && !catalog_chunks_are_sound(catalog))
		return catalog_blame_tables(catalog, error);
	catalog->has_index = !result;
	return result;
}

uint64_t *catalog_read_sites(const struct catalog *catalog, struct fallow_error *error)
{
	const size_t count = catalog->placement.site_count;
	uint64_t *sites = calloc(count + 1, sizeof(*sites));
	int result =
		sites ? catalog_read(catalog,
				     (struct span){ (char *)sites, count * sizeof(*sites) },
				     format_placed_sites(&catalog->header), error) :
			catalog_blame(catalog, error, -ENOMEM, "there is no memory for its tables");
	bool is_sound = sites && codec_checksum(sites, count * sizeof(*sites)) ==
					 catalog->placement.sites_checksum;

	for (size_t i = 0; is_sound && i < count; i++)
		is_sound = sites[i] < catalog_image_size(catalog) && sites[i] % WORD == 0;
	if (!result && is_sound)
		return sites;
	if (!result)
		catalog_blame_tables(catalog, error);
	free(sites);
	return NULL;
}

int catalog_open(struct catalog *catalog, const char *path, struct fallow_error *error)
{
	struct stat status;
	int result;

	*catalog = (struct catalog){ .path = path ? strdup(path) : NULL };
	if (!catalog->path)
		return error_set(error, path ? -ENOMEM : -EINVAL, "a snapshot needs %s",
				 path ? "memory for its path" : "a path");
	/* Without O_NONBLOCK a FIFO would wait for a writer. With it, io_uring would not wait for a disk. */
	result = guarded_fd_adopt(&catalog->file, io_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY));
	if (result || (result = (int)sys_call(SYS_fcntl, catalog->file.number, F_SETFL, 0)) ||
	    (result = (int)sys_call(SYS_fstat, catalog->file.number, &status)))
		return catalog_blame(catalog, error, result, "%s", message_error(result));
	if (!S_ISREG(status.st_mode))
		return catalog_blame(catalog, error, -EBADMSG, "it is not a regular file");
	if ((result = guarded_fd_brand(&catalog->file)))
		return catalog_blame(catalog, error, result, "%s", message_error(result));
	if ((result = catalog_read_header(catalog, (size_t)status.st_size, error)) ||
	    (catalog->header.version == FORMAT_VERSION_PLACED &&
	     (result = catalog_read_placement(catalog, error))))
		return result;
	return catalog_read_tables(catalog, error);
}

void catalog_close(struct catalog *catalog)
{
	guarded_fd_close(&catalog->file);
	free(catalog->tables.chunks);
	free(catalog->path);
}

struct fallow_snapshot_info catalog_info(const struct catalog *catalog)
{
	const struct format_header *header = &catalog->header;

	return (struct fallow_snapshot_info){
		.size = sizeof(struct fallow_snapshot_info),
		.version = header->version,
		.is_compressed = header->flags & FORMAT_COMPRESSED,
		.file_bytes = header->file_size,
		.image_bytes = catalog_image_size(catalog),
		.chunks = header->chunk_count,
		.objects = header->object_count,
		.fingerprint = header->fingerprint,
		.address = catalog->placement.address,
	};
}
