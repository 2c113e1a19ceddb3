/* SPDX-License-Identifier: MIT */
/* Everything is matched by name, so that a later program may have more, or in another order. */
#include "snapshot/bind.h"

#include <errno.h>
#include <stdlib.h>

#include "heap/objects/class.h"
#include "snapshot/names.h"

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

int bindings_make(struct bindings *bindings, const struct catalog *catalog,
		  const struct fallow_heap *heap, const struct fallow_snapshot_options *options,
		  struct fallow_error *error)
{
	const struct format_header *header = &catalog->header;
	int result;

	if (header->tag_mask != heap->tagging.mask || header->tag != heap->tagging.tag ||
	    header->cleared != heap->tagging.cleared)
		return catalog_blame(
			catalog, error, -EINVAL,
			"it needs a heap with tag_mask %#lx, tag %#lx and the cleared value %#lx",
			header->tag_mask, header->tag, header->cleared);
	if ((header->flags & FORMAT_REFERS_OUTSIDE) && !heap->tagging.refers_outside)
		return catalog_blame(
			catalog, error, -EINVAL,
			"it refers to constants, and needs a heap with refers_outside");
	bindings->headers =
		calloc((size_t)header->class_count + header->native_count + 1, sizeof(uintptr_t));
	if (!bindings->headers)
		return catalog_blame(catalog, error, -ENOMEM, "there is no memory for its tables");
	bindings->natives = bindings->headers + header->class_count;
	result = bindings_match_classes(bindings, catalog, heap, options, error);
	return result ? result : bindings_match_natives(bindings, catalog, options, error);
}

void bindings_set_objects(const struct bindings *bindings, const struct catalog *catalog,
			  struct fallow_heap *heap)
{
	for (size_t i = 0; i < catalog->header.class_count; i++) {
		struct class *class = (struct class *)header_class(bindings->headers[i]);
		const uint64_t object = catalog->tables.classes[i].object;

		if (object != FORMAT_NO_OBJECT && !class->public.object)
			class_adopt(heap, class, (void *)(bindings->base + object));
	}
}

bool bindings_have_saved_addresses(const struct bindings *bindings, const struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->header.class_count; i++) {
		const size_t id = catalog->tables.classes[i].id;

		if (id &&
		    (uintptr_t)header_class(bindings->headers[i]) !=
			    catalog->placement.class_start + id * catalog->placement.class_step)
			return false;
	}
	return true;
}

int bindings_list_by_id(struct bindings *bindings, const struct catalog *catalog,
			struct fallow_error *error)
{
	bindings->headers_by_id = calloc(FALLOW_CLASS_ID_MAX + 1, sizeof(*bindings->headers_by_id));
	if (!bindings->headers_by_id)
		return catalog_blame(catalog, error, -ENOMEM, "there is no memory for its tables");
	for (size_t i = 0; i < catalog->header.class_count; i++)
		bindings->headers_by_id[catalog->tables.classes[i].id] = bindings->headers[i];
	return 0;
}

void bindings_free(const struct bindings *bindings)
{
	free(bindings->headers);
	free(bindings->headers_by_id);
}
