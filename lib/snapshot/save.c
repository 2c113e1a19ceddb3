/* SPDX-License-Identifier: MIT */
/* Saves a snapshot: plans it, writes its chunks, and then its tables and header. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/message.h"
#include "base/sized.h"
#include "heap/mutators/stop.h"
#include "heap/objects/class-store.h"
#include "snapshot/format.h"
#include "snapshot/image.h"
#include "snapshot/names.h"

struct saving {
	struct fallow_thread *thread;
	const struct fallow_snapshot_root *roots;
	struct fallow_snapshot_options options;
	struct names root_names; /* roots are saved in this order, so that they can be searched */
	struct codec codec;
	struct plan plan;
	struct encoder encoder;
	struct output output;
	struct format_header header; /* written together with the next */
	struct format_placement placement;
	struct tables tables;
	size_t names_size;
	struct fallow_error fault;
};

static const char *saving_root_name(const void *table, size_t index)
{
	return ((const struct fallow_snapshot_root *)table)[index].name;
}

static fallow_value saving_root(const struct saving *saving, size_t index)
{
	return fallow_decode(saving->thread,
			     saving->roots[saving->root_names.entries[index].index].ref);
}

static bool saving_is_constant(const struct saving *saving, fallow_value value)
{
	return value_object(&saving->encoder.visitor.tagging, value) &&
	       !value_object(&saving->plan.visitor.tagging, value);
}

static int saving_name_constant_roots(struct saving *saving)
{
	for (size_t i = 0; i < saving->root_names.count; i++) {
		const fallow_value value = saving_root(saving, i);
		const long index = saving_is_constant(saving, value) ?
					   encoder_use_native(&saving->encoder, value) :
					   0;

		if (index == -ENOENT)
			return error_set(
				&saving->fault, -EINVAL,
				"the root %.100s is %#lx, which is not among the native addresses",
				saving->root_names.entries[i].text, value);
		if (index < 0)
			return (int)index;
		saving->encoder.has_constants |= saving_is_constant(saving, value);
	}
	return 0;
}

static struct format_root saving_encode_root(struct saving *saving, uint32_t name,
					     fallow_value value)
{
	const struct fallow_object *object = value_object(&saving->plan.visitor.tagging, value);

	if (object)
		return (struct format_root){ name, FORMAT_ROOT_REFERENCE,
					     encode_reference(value, object,
							      plan_offset(&saving->plan, object)) };
	if (saving_is_constant(saving, value))
		return (struct format_root){ name, FORMAT_ROOT_CONSTANT,
					     (uint64_t)encoder_use_native(&saving->encoder,
									  value) };
	return (struct format_root){ name, FORMAT_ROOT_PLAIN, value };
}

static int saving_check_address(struct saving *saving)
{
	const struct plan *plan = &saving->plan;

	if (saving->options.address % FORMAT_ADDRESS_STEP ||
	    saving->options.address > FORMAT_ADDRESS_END - align_up(plan->size, FORMAT_CHUNK))
		return error_set(
			&saving->fault, -EINVAL,
			"the address %#lx is not a multiple of 2 MiB, or the objects would pass 2^47",
			saving->options.address);
	for (size_t i = 0; i < plan->classes.count; i++) {
		const struct class *class = (const struct class *)plan->classes.words[i];

		if (!class_store_id(class))
			return error_set(&saving->fault, -EINVAL,
					 "class %.100s needs an id, to be saved for an address",
					 class->name);
	}
	saving->placement = (struct format_placement){ saving->options.address, CLASS_STORE_START,
						       .class_step = CLASS_STORE_STEP };
	return 0;
}

static int saving_plan(struct saving *saving)
{
	struct plan *plan = &saving->plan;
	struct names classes = { 0 };
	int result = 0;

	for (size_t i = 0; !result && i < saving->root_names.count; i++)
		result = plan_add(plan, saving_root(saving, i));
	if (result || (result = plan_finish(plan))) {
		saving->fault = plan->fault;
		return result;
	}
	result = names_list(&classes, plan->classes.words, plan->classes.count, names_class_at,
			    "classes", &saving->fault);
	free(classes.entries);
	return result || !saving->options.address ? result : saving_check_address(saving);
}

/* Until the image has been written, any of the native addresses may prove to be used. */
static int saving_make_tables(struct saving *saving)
{
	const struct tagging *tagging = &saving->plan.visitor.tagging;
	struct format_header *header = &saving->header;

	*header = (struct format_header){
		.version = saving->options.address ? FORMAT_VERSION_PLACED : FORMAT_VERSION_PLAIN,
		.flags = saving->options.uncompressed ? 0 : FORMAT_COMPRESSED,
		.tag_mask = tagging->mask,
		.tag = tagging->tag,
		.cleared = tagging->cleared,
		.object_count = saving->plan.objects.count,
		.chunk_count = (uint32_t)(align_up(saving->plan.size, FORMAT_CHUNK) / FORMAT_CHUNK),
		.root_count = (uint32_t)saving->root_names.count,
		.class_count = (uint32_t)saving->plan.classes.count,
		.native_count = (uint32_t)saving->options.native_count,
	};
	memcpy(header->magic, FORMAT_MAGIC, sizeof(header->magic));
	saving->tables.chunks = calloc(tables_size_max(header) + 1, 1);
	if (!saving->tables.chunks)
		return -ENOMEM;
	saving->tables = tables_in(saving->tables.chunks, header);
	return 0;
}

static uint32_t saving_add_name(struct saving *saving, const char *name)
{
	const size_t offset = saving->names_size;

	ASSERT(strlen(name) <= FORMAT_NAME_MAX);
	saving->names_size += strlen(name) + 1;
	memcpy(saving->tables.names + offset, name, saving->names_size - offset);
	return (uint32_t)offset;
}

static void saving_fill_tables(struct saving *saving)
{
	struct format_header *header = &saving->header;
	struct plan *plan = &saving->plan;

	ASSERT(saving->encoder.used.count <= header->native_count);
	header->native_count = (uint32_t)saving->encoder.used.count;
	saving->tables = tables_in(saving->tables.chunks, header);
	header->flags |= saving->encoder.has_constants ? FORMAT_REFERS_OUTSIDE : 0;
	for (size_t i = 0; i < header->root_count; i++)
		saving->tables.roots[i] = saving_encode_root(
			saving, saving_add_name(saving, saving->root_names.entries[i].text),
			saving_root(saving, i));
	for (size_t i = 0; i < header->class_count; i++) {
		const struct class *class = (const struct class *)plan->classes.words[i];

		saving->tables.classes[i] = (struct format_class){
			.name = saving_add_name(saving, class->name),
			.id = saving->options.address ? (uint32_t)class_store_id(class) : 0,
			.fingerprint = format_fingerprint(class),
			.object = class->public.object ? plan_offset(plan, class->public.object) :
							 FORMAT_NO_OBJECT,
		};
		header->fingerprint += saving->tables.classes[i].fingerprint;
	}
	for (size_t i = 0; i < header->native_count; i++)
		saving->tables.natives[i].name =
			saving_add_name(saving, (const char *)saving->encoder.used.words[i]);
}

static int saving_write_rest(struct saving *saving)
{
	struct format_header *header = &saving->header;
	const size_t size = tables_size(header) + saving->names_size;
	const size_t index_size = saving->options.address ? tables_index_size(header) : 0;
	struct format_placement *placement = &saving->placement;
	int result;

	placement->index_checksum = codec_checksum(saving->tables.chunks, index_size);
	placement->checksum =
		codec_checksum(placement, offsetof(struct format_placement, checksum));
	header->tables_offset = saving->output.size;
	header->tables_checksum =
		codec_checksum((char *)saving->tables.chunks + index_size, size - index_size);
	header->file_size = header->tables_offset + size;
	header->checksum = codec_checksum(header, offsetof(struct format_header, checksum));
	result = output_append(&saving->output, saving->tables.chunks, size);
	/* With no tables, nothing may have been written past the room for the header. */
	if (!result && !size && ftruncate(saving->output.file, (off_t)header->file_size))
		result = -errno;
	return result ? result :
			output_commit(&saving->output,
				      (struct span){ (char *)header,
						     sizeof(*header) + (saving->options.address ?
										sizeof(*placement) :
										0) });
}

static int saving_read_heap(struct saving *saving)
{
	const struct image image = { &saving->output,
				     saving->options.uncompressed ? NULL : &saving->codec,
				     &saving->tables,
				     saving->options.address ? &saving->placement : NULL };
	int result = saving_plan(saving);

	if (!result)
		result = saving_make_tables(saving);
	if (!result)
		result = encoder_init(&saving->encoder, &saving->plan, &saving->options);
	if (!result)
		result = saving_name_constant_roots(saving);
	if (!result)
		result = image_write(&image, &saving->encoder);
	if (!result)
		saving_fill_tables(saving);
	if (saving->encoder.fault.code)
		saving->fault = saving->encoder.fault;
	encoder_free(&saving->encoder);
	return result;
}

static int saving_write(struct saving *saving, const char *path)
{
	struct thread *thread = thread_of(saving->thread);
	int result = output_open(&saving->output, path,
				 saving->options.address ? FORMAT_PLACED_WORDS :
							   sizeof(struct format_header));

	if (!result) {
		stop_begin(thread);
		plan_init(&saving->plan, thread->heap);
		result = saving_read_heap(saving);
		plan_free(&saving->plan);
		stop_end(thread);
	}
	if (!result)
		result = saving_write_rest(saving);
	output_close(&saving->output);
	return result;
}

static int saving_check(struct saving *saving, size_t root_count,
			const struct fallow_snapshot_options *options)
{
	struct names natives = { 0 };
	int result = options ? sized_copy_in(&saving->options.size, &options->size,
					     "fallow_snapshot_options", &saving->fault) :
			       0;

	if (!result)
		result = names_list(&saving->root_names, saving->roots, root_count,
				    saving_root_name, "roots", &saving->fault);
	if (!result)
		result = names_list_natives(&natives, &saving->options, &saving->fault);
	free(natives.entries);
	saving->options.uncompressed |= saving->options.address != 0;
	return result;
}

int fallow_snapshot_save(struct fallow_thread *thread, const char *path,
			 const struct fallow_snapshot_root *roots, size_t root_count,
			 const struct fallow_snapshot_options *options, struct fallow_error *error)
{
	struct saving saving = { .thread = thread,
				 .roots = roots,
				 .options.size = sizeof(saving.options) };
	int result;

	if (!path)
		return error_set(error, -EINVAL, "a snapshot needs a path");
	result = saving_check(&saving, root_count, options);
	if (!result && !saving.options.address)
		result = codec_load(&saving.fault);
	if (!result && !saving.options.address)
		result = codec_open(&saving.codec, &saving.fault);
	if (!result)
		result = saving_write(&saving, path);
	free(saving.tables.chunks);
	codec_close(&saving.codec);
	free(saving.root_names.entries);
	if (!result)
		return 0;
	if (saving.output.is_in_place)
		return error_set(error, result, "%s is saved, but a crash may undo that: %s",
				 error_short_path(path), message_error(result));
	return error_set(error, result, "cannot save %s: %s", error_short_path(path),
			 saving.fault.code ? saving.fault.message : message_error(result));
}
