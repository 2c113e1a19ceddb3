/* SPDX-License-Identifier: MIT */
/* The mapping is private, so its pages are the page cache's until they are written. */
#include "snapshot/in-place.h"

#include <stdlib.h>

#include "base/kernel/dispose.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "region/reservation.h"
#include "snapshot/bind.h"

/* @mapping has a start if it must be there. */
static bool in_place_map_part(struct span *mapping, int protection, int file, uint64_t offset)
{
	const long start =
		sys_call(SYS_mmap, mapping->start, mapping->size, protection,
			 MAP_PRIVATE | MAP_NORESERVE | (mapping->start ? MAP_FIXED_NOREPLACE : 0),
			 file, offset);
	const struct span found = { (char *)start, mapping->size };

	if (start >= 0 && mapping->start && mapping->start != found.start)
		dispose(found);
	else if (start >= 0)
		return *mapping = found, true;
	mapping->size = 0;
	return false;
}

const char *in_place_map(struct in_place *mapped, const struct catalog *catalog,
			 const struct bindings *bindings, const struct fallow_heap *heap)
{
	const uint64_t overlaps = catalog->header.tables_offset +
				  catalog->header.chunk_count * sizeof(struct format_chunk);
	const uint64_t first = align_down(overlaps, geometry_page());
	const struct span image = { (char *)catalog->placement.address,
				    catalog_image_size(catalog) };

	if (!image.size)
		return "it has no objects";
	if (heap->kind.tracks_writes)
		return "a barrier-free heap would have to read all of it at each collection";
	if (!bindings_have_saved_addresses(bindings, catalog))
		return "a class has another id than it had, or the addresses for classes with ids are taken";
	mapped->image = image;
	if (reservation_of(image.start) || reservation_of(span_end(image) - 1) ||
	    !in_place_map_part(&mapped->image, PROT_READ | PROT_WRITE, catalog->file.number,
			       FORMAT_PLACED_WORDS)) {
		mapped->image.size = 0;
		return "its addresses are taken, or its file cannot be mapped";
	}
	mapped->index.size = align_up(catalog->header.file_size - first, geometry_page());
	if (in_place_map_part(&mapped->index, PROT_READ, catalog->file.number, first)) {
		mapped->overlaps = (const void *)(mapped->index.start + (overlaps - first));
		return NULL;
	}
	dispose(mapped->image);
	mapped->image.size = 0;
	return "there was no room to map its tables";
}

int in_place_set_natives(const struct in_place *mapped, const struct catalog *catalog,
			 const struct bindings *bindings, struct fallow_error *error)
{
	struct fallow_error fault = { 0 };
	uint64_t *const sites = catalog_read_sites(catalog, &fault);

	for (size_t i = 0; sites && !fault.code && i < catalog->placement.site_count; i++) {
		uintptr_t *const word = (uintptr_t *)(void *)(mapped->image.start + sites[i]);

		if (*word < catalog->header.native_count)
			*word = bindings->natives[*word];
		else
			catalog_blame(catalog, &fault, -EBADMSG,
				      "the word at offset %lu is damaged",
				      FORMAT_PLACED_WORDS + sites[i]);
	}
	free(sites);
	if (fault.code && error)
		*error = fault;
	return -fault.code;
}

void in_place_unmap(const struct in_place *mapped)
{
	dispose(mapped->image);
	dispose(mapped->index);
}
