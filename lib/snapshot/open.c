/* SPDX-License-Identifier: MIT */
/* Opens a snapshot: binds it to a heap, and gives it a range of addresses and a page source. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/kernel/dispose.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "base/sized.h"
#include "heap/mutators/stop.h"
#include "numa/policy.h"
#include "snapshot/bind.h"
#include "snapshot/crew.h"
#include "snapshot/in-place.h"
#include "uffd/lazy.h"
#include "uffd/mode.h"

/*
 * The child of a raw fork has a hole in place of the range, and must fault there. The kernel fills a gap
 * from one end, so this much is left free on both sides.
 */
#define CLEARANCE (32 * GIB)

struct fallow_snapshot {
	struct restored restored;
	struct catalog catalog;
	struct bindings bindings;
	struct span mapping;
	bool has_clearance;
	_Atomic bool *loaded;
	const char *eager_reason; /* NULL if it is loaded lazily */
	struct lazy_range lazy;
	struct crew crew; /* for the lazy range's thread */
	struct in_place in_place;
	const char *displaced_reason;
};

static int snapshot_read(struct lazy_range *range, struct span chunks, size_t horizon,
			 char *staging)
{
	struct crew *crew = &container_of(range, struct fallow_snapshot, lazy)->crew;
	const size_t first = (size_t)(chunks.start - range->span.start) / FORMAT_CHUNK;
	unsigned int failures = 0;
	struct fallow_error error;
	int result;

	ASSERT(span_contains(range->span, chunks.start) && chunks.size % FORMAT_CHUNK == 0);
	while ((result = crew_read(crew, first, first + chunks.size / FORMAT_CHUNK, horizon,
				   staging, &error))) {
		if (!retry_again(&failures, result, RETRY_BRIEF))
			message_abort_plainly(error.message, NULL);
	}
	return 0;
}

static int snapshot_open_reader(struct lazy_range *range)
{
	struct fallow_snapshot *snapshot = container_of(range, struct fallow_snapshot, lazy);

	return crew_open(&snapshot->crew, &snapshot->catalog, &snapshot->bindings);
}

static void snapshot_close_reader(struct lazy_range *range)
{
	crew_close(&container_of(range, struct fallow_snapshot, lazy)->crew);
}

/* Reserves whole heap blocks, with at least a page after the chunks. Nothing is accessible yet. */
static int snapshot_reserve(struct fallow_snapshot *snapshot, const struct target *target)
{
	const size_t image_size = catalog_image_size(&snapshot->catalog);
	const size_t size = align_up(image_size + geometry_page(), GC_BLOCK_SIZE);
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
	struct span wide = { .size = size + geometry_unit() + 2 * CLEARANCE };
	int result = sys_map_as(&wide, SYS_PLACE_ANYWHERE, PROT_NONE, flags);

	snapshot->has_clearance = !result;
	if (result) {
		wide.size -= 2 * CLEARANCE;
		result = sys_map_as(&wide, SYS_PLACE_ANYWHERE, PROT_NONE, flags);
	}
	if (result)
		return result;
	snapshot->mapping =
		(struct span){ address_up(wide.start + (snapshot->has_clearance ? CLEARANCE : 0),
					  geometry_unit()),
			       size };
	dispose(span_between(wide.start, snapshot->mapping.start));
	dispose(span_between(span_end(snapshot->mapping), span_end(wide)));
	/* Under mlockall(MCL_FUTURE), making it accessible would load it all. */
	sys_call(SYS_munlock, snapshot->mapping.start, size);
	sys_advise(snapshot->mapping, mode_has_huge_pages() ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	target_bind(target, snapshot->mapping);
	snapshot->restored.span = (struct span){ snapshot->mapping.start, image_size };
	snapshot->bindings.base = (uintptr_t)snapshot->mapping.start;
	return 0;
}

static const char *snapshot_serve(struct fallow_snapshot *snapshot, const struct target *target)
{
	static const struct lazy_reader reader = { FORMAT_CHUNK, snapshot_open_reader,
						   snapshot_close_reader, snapshot_read };

	snapshot->lazy = (struct lazy_range){ .span = snapshot->restored.span,
					      .reader = &reader,
					      .target = target,
					      .supplied = snapshot->loaded,
					      .file = snapshot->catalog.file };
	/* A thread would cost more than one chunk does. */
	if (snapshot->catalog.header.chunk_count <= 1)
		return "it is a single chunk";
	if (!snapshot->has_clearance)
		return "the address space is too limited to keep a raw fork's child from reading zeros";
	ring_load();
	bare_thread_prepare();
	return lazy_add(&snapshot->lazy);
}

static int snapshot_load_all(struct fallow_snapshot *snapshot, struct fallow_error *error)
{
	struct catalog *catalog = &snapshot->catalog;
	int result = sys_protect(snapshot->restored.span, PROT_READ | PROT_WRITE);

	if (result)
		return catalog_blame(catalog, error, result, "cannot map its objects: %s",
				     message_error(result));
	for (size_t i = 0; i < catalog->header.chunk_count; i++)
		relaxed_store(&snapshot->loaded[i], true);
	result = crew_read_all(catalog, &snapshot->bindings, error);
	guarded_fd_close(&catalog->file);
	return result;
}

static int snapshot_load(struct fallow_snapshot *snapshot,
			 const struct fallow_snapshot_options *options, struct fallow_error *error)
{
	const struct target *target = policy_target(FALLOW_SPACE_SNAPSHOT, NODE_NONE);
	struct catalog *catalog = &snapshot->catalog;
	int result = catalog_prepare(catalog, error);

	if (result || (catalog->placement.address &&
		       (result = bindings_list_by_id(&snapshot->bindings, catalog, error))))
		return result;
	result = snapshot_reserve(snapshot, target);
	if (result)
		return catalog_blame(catalog, error, result, "cannot reserve %zu bytes for it: %s",
				     catalog_image_size(catalog), message_error(result));
	snapshot->restored.overlaps = catalog->tables.overlaps;
	if (options->verify && !options->eager && (result = crew_read_all(catalog, NULL, error)))
		return result;
	if (!options->eager)
		snapshot->eager_reason = snapshot_serve(snapshot, target);
	return snapshot->eager_reason ? snapshot_load_all(snapshot, error) : 0;
}

static int snapshot_settle_in_place(struct fallow_snapshot *snapshot,
				    const struct fallow_snapshot_options *options,
				    struct fallow_error *error)
{
	struct catalog *catalog = &snapshot->catalog;
	const int result = options->verify ? crew_read_all(catalog, NULL, error) : 0;

	snapshot->eager_reason = "it is mapped in place";
	snapshot->restored.span = snapshot->in_place.image;
	snapshot->restored.overlaps = snapshot->in_place.overlaps;
	snapshot->bindings.base = catalog->placement.address;
	memset((void *)snapshot->loaded, true, catalog->header.chunk_count);
	if (result)
		return result;
	if (options->eager)
		sys_advise(snapshot->in_place.image, MADV_POPULATE_READ);
	return in_place_set_natives(&snapshot->in_place, catalog, &snapshot->bindings, error);
}

static int snapshot_map(struct fallow_snapshot *snapshot, const struct fallow_heap *heap,
			const struct fallow_snapshot_options *options, struct fallow_error *error)
{
	struct catalog *catalog = &snapshot->catalog;
	int result;

	snapshot->loaded = calloc(catalog->header.chunk_count + 1, sizeof(*snapshot->loaded));
	if (!snapshot->loaded)
		return catalog_blame(catalog, error, -ENOMEM, "there is no memory for its tables");
	if (catalog->placement.address)
		snapshot->displaced_reason =
			in_place_map(&snapshot->in_place, catalog, &snapshot->bindings, heap);
	if (!snapshot->in_place.image.size)
		return snapshot_load(snapshot, options, error);
	result = snapshot_settle_in_place(snapshot, options, error);
	guarded_fd_close(&catalog->file);
	return result;
}

static void snapshot_close(struct restored *restored)
{
	struct fallow_snapshot *snapshot = container_of(restored, struct fallow_snapshot, restored);

	if (snapshot->eager_reason || lazy_remove(&snapshot->lazy))
		dispose(snapshot->mapping);
	free((void *)snapshot->loaded);
	in_place_unmap(&snapshot->in_place);
	bindings_free(&snapshot->bindings);
	catalog_close(&snapshot->catalog);
	free(snapshot);
}

static int snapshot_enter(struct fallow_snapshot *snapshot, struct thread *thread,
			  struct fallow_error *error)
{
	int result;

	snapshot->restored.loaded = snapshot->loaded;
	snapshot->restored.close = snapshot_close;
	stop_begin(thread);
	result = restored_add(thread->heap, &snapshot->restored);
	if (!result)
		bindings_set_objects(&snapshot->bindings, &snapshot->catalog, thread->heap);
	stop_end(thread);
	return result ? catalog_blame(&snapshot->catalog, error, result,
				      "there is no memory for its tables") :
			0;
}

struct fallow_snapshot *fallow_snapshot_open(struct fallow_thread *public, const char *path,
					     const struct fallow_snapshot_options *given,
					     struct fallow_error *error)
{
	struct fallow_snapshot_options options = { .size = sizeof(options) };
	struct thread *thread = thread_of(public);
	struct fallow_snapshot *snapshot;

	if (given && sized_copy_in(&options.size, &given->size, "fallow_snapshot_options", error))
		return NULL;
	snapshot = calloc(1, sizeof(*snapshot));
	if (!snapshot) {
		error_set(error, -ENOMEM, "no memory for a snapshot's tables");
		return NULL;
	}
	snapshot->eager_reason = "the eager option is set";
	if (!catalog_open(&snapshot->catalog, path, error) &&
	    !bindings_make(&snapshot->bindings, &snapshot->catalog, thread->heap, &options,
			   error) &&
	    !snapshot_map(snapshot, thread->heap, &options, error) &&
	    !snapshot_enter(snapshot, thread, error))
		return snapshot;
	snapshot_close(&snapshot->restored);
	return NULL;
}

int fallow_snapshot_find(const struct fallow_snapshot *snapshot, const char *name,
			 fallow_value *value)
{
	const struct catalog *catalog = &snapshot->catalog;

	for (size_t low = 0, high = name ? catalog->header.root_count : 0; low < high;) {
		const size_t middle = (low + high) / 2;
		const struct format_root *root = &catalog->tables.roots[middle];
		const int order = strcmp(name, catalog_name(catalog, root->name));

		if (!order) {
			*value = root->value;
			if (format_root_is_constant(root, &catalog->header))
				*value = snapshot->bindings.natives[*value];
			else if (root->kind)
				*value = decode_reference(*value,
							  snapshot->bindings.base +
								  (*value & FORMAT_DISTANCE_MASK));
			return 0;
		}
		if (order < 0)
			high = middle;
		else
			low = middle + 1;
	}
	return -ENOENT;
}

int fallow_snapshot_info_read(const struct fallow_snapshot *snapshot,
			      struct fallow_snapshot_info *info)
{
	struct fallow_snapshot_info found = catalog_info(&snapshot->catalog);

	found.displaced_reason = snapshot->displaced_reason;
	found.loaded_bytes = restored_loaded_bytes(&snapshot->restored);
	found.eager_reason =
		snapshot->eager_reason ? snapshot->eager_reason : snapshot->lazy.finished_because;
	return sized_copy_out(info ? &info->size : NULL, &found.size);
}
