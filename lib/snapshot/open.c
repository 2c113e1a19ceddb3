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
#include "heap/objects/class.h"
#include "numa/policy.h"
#include "snapshot/decode.h"
#include "snapshot/names.h"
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
	struct decoder decoder; /* for the lazy range's thread */
};

static const char *bindings_class_fault(const struct format_class *saved, const struct class *class)
{
	if (!class)
		return "was not given";
	if (saved->fingerprint != format_fingerprint(class))
		return "had another layout when it was saved";
	if (!class->public.object)
		return NULL;
	return saved->object == FORMAT_NO_OBJECT ? "had no object when it was saved" :
						   "has an object already";
}

static int bindings_match_classes(struct bindings *bindings, const struct catalog *catalog,
				  const struct fallow_heap *heap,
				  const struct fallow_snapshot_options *options,
				  struct fallow_error *error)
{
	struct names names = { 0 };
	int result = names_list(&names, options->classes, options->class_count, names_class_at,
				"classes", error);

	for (size_t i = 0; !result && i < catalog->header.class_count; i++) {
		const struct format_class *saved = &catalog->tables.classes[i];
		const char *name = catalog_name(catalog, saved->name);
		const size_t index = names_find(&names, name);
		const struct class *class = index < options->class_count ?
						    (const struct class *)options->classes[index] :
						    NULL;
		const char *fault = bindings_class_fault(saved, class);

		if (fault)
			result = catalog_blame(catalog, error, -EINVAL, "class %.80s %s", name,
					       fault);
		else
			bindings->headers[i] =
				class->public.header | restored_header_flags(heap, class);
	}
	free(names.entries);
	return result;
}

static int bindings_match_natives(struct bindings *bindings, const struct catalog *catalog,
				  const struct fallow_snapshot_options *options,
				  struct fallow_error *error)
{
	struct names names = { 0 };
	int result = names_list_natives(&names, options, error);

	for (size_t i = 0; !result && i < catalog->header.native_count; i++) {
		const char *name = catalog_name(catalog, catalog->tables.natives[i].name);
		const size_t index = names_find(&names, name);

		if (index >= options->native_count)
			result = catalog_blame(catalog, error, -EINVAL,
					       "the native address %.80s was not given", name);
		else
			bindings->natives[i] = options->natives[index].address;
	}
	free(names.entries);
	return result;
}

/*
 * Fills in all but the base. Whatever it returns, the caller must free() the headers. Everything is
 * matched by name, so that a later program may have more, or in another order.
 */
static int bindings_make(struct bindings *bindings, const struct catalog *catalog,
			 const struct fallow_heap *heap,
			 const struct fallow_snapshot_options *options, struct fallow_error *error)
{
	const struct format_header *header = &catalog->header;
	int result;

	if (header->tag_mask != heap->tagging.mask || header->tag != heap->tagging.tag ||
	    header->cleared != heap->tagging.cleared)
		return catalog_blame(
			catalog, error, -EINVAL,
			"it needs a heap with tag_mask %#lx, tag %#lx and the cleared value %#lx",
			header->tag_mask, header->tag, header->cleared);
	bindings->headers =
		calloc((size_t)header->class_count + header->native_count + 1, sizeof(uintptr_t));
	if (!bindings->headers)
		return catalog_blame(catalog, error, -ENOMEM, "there is no memory for its tables");
	bindings->natives = bindings->headers + header->class_count;
	result = bindings_match_classes(bindings, catalog, heap, options, error);
	return result ? result : bindings_match_natives(bindings, catalog, options, error);
}

/* Gives classes their restored objects, once the image is in @heap and while that is stopped. */
static void bindings_set_objects(const struct bindings *bindings, const struct catalog *catalog,
				 struct fallow_heap *heap)
{
	for (size_t i = 0; i < catalog->header.class_count; i++) {
		struct class *class = (struct class *)header_class(bindings->headers[i]);
		const uint64_t object = catalog->tables.classes[i].object;

		if (object != FORMAT_NO_OBJECT && !class->public.object)
			class_adopt(heap, class, (void *)(bindings->base + object));
	}
}

static int snapshot_read(struct lazy_range *range, struct span chunks, size_t horizon,
			 char *staging)
{
	struct decoder *decoder = &container_of(range, struct fallow_snapshot, lazy)->decoder;
	const size_t first = (size_t)(chunks.start - range->span.start) / FORMAT_CHUNK;
	struct fallow_error error;

	ASSERT(span_contains(range->span, chunks.start) && chunks.size % FORMAT_CHUNK == 0);
	for (size_t i = 0; i < chunks.size / FORMAT_CHUNK; i++) {
		unsigned int failures = 0;
		int result;

		while ((result = decoder_read(decoder, first + i, horizon,
					      staging + i * FORMAT_CHUNK, &error))) {
			if (!retry_again(&failures, result, RETRY_BRIEF))
				message_abort_plainly(error.message, NULL);
		}
	}
	return 0;
}

static int snapshot_open_reader(struct lazy_range *range)
{
	struct fallow_snapshot *snapshot = container_of(range, struct fallow_snapshot, lazy);

	return decoder_open(&snapshot->decoder, &snapshot->catalog, &snapshot->bindings);
}

static void snapshot_close_reader(struct lazy_range *range)
{
	decoder_close(&container_of(range, struct fallow_snapshot, lazy)->decoder);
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
	result = decode_all(catalog, &snapshot->bindings, error);
	guarded_fd_close(&catalog->file);
	return result;
}

static int snapshot_map(struct fallow_snapshot *snapshot,
			const struct fallow_snapshot_options *options, struct fallow_error *error)
{
	const struct target *target = policy_target(FALLOW_SPACE_SNAPSHOT, NODE_NONE);
	struct catalog *catalog = &snapshot->catalog;
	int result;

	snapshot->loaded = calloc(catalog->header.chunk_count + 1, sizeof(*snapshot->loaded));
	result = snapshot->loaded ? snapshot_reserve(snapshot, target) : -ENOMEM;
	if (result)
		return catalog_blame(catalog, error, result, "cannot reserve %zu bytes for it: %s",
				     catalog_image_size(catalog), message_error(result));
	if (options->verify && !options->eager && (result = decode_all(catalog, NULL, error)))
		return result;
	if (!options->eager)
		snapshot->eager_reason = snapshot_serve(snapshot, target);
	return snapshot->eager_reason ? snapshot_load_all(snapshot, error) : 0;
}

static void snapshot_close(struct restored *restored)
{
	struct fallow_snapshot *snapshot = container_of(restored, struct fallow_snapshot, restored);

	if (snapshot->eager_reason || lazy_remove(&snapshot->lazy))
		dispose(snapshot->mapping);
	free((void *)snapshot->loaded);
	free(snapshot->bindings.headers);
	catalog_close(&snapshot->catalog);
	free(snapshot);
}

static int snapshot_enter(struct fallow_snapshot *snapshot, struct thread *thread,
			  struct fallow_error *error)
{
	int result;

	snapshot->restored.overlaps = snapshot->catalog.tables.overlaps;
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
	    !snapshot_map(snapshot, &options, error) && !snapshot_enter(snapshot, thread, error))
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
			if (root->is_reference)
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

	found.loaded_bytes = restored_loaded_bytes(&snapshot->restored);
	found.eager_reason =
		snapshot->eager_reason ? snapshot->eager_reason : snapshot->lazy.finished_because;
	return sized_copy_out(info ? &info->size : NULL, &found.size);
}
