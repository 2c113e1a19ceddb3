/* SPDX-License-Identifier: MIT */
/* An object's size comes from its class and its length. If either is wrong, a walk next meets something else than a header. */
#include "heap/shapes.h"

#include "base/kernel/sys.h"
#include "heap/spaces/block.h"
#include "heap/spaces/walk.h"

#define KNOWN 64

/* Classes that have proved real. */
struct known_classes {
	const struct class *all[KNOWN];
};

static bool shapes_has_class(struct known_classes *known, uintptr_t header)
{
	const struct class *class = header_class(header);
	const struct class **entry = &known->all[table_mix((uintptr_t) class) % KNOWN];

	if (!class || (uintptr_t) class % WORD)
		return false;
	if (*entry != class && (!sys_is_readable(&class->magic) || class->magic != CLASS_MAGIC))
		return false;
	*entry = class;
	return true;
}

static _Noreturn void shapes_blame_length(const struct fallow_object *array)
{
	message_abort(
		"heap corruption: the %.60s at %p has the length %zu, which is not what it was given, "
		"or it has been written past its end; only fallow_shrink() may change a length",
		object_class(array)->name, (const void *)array, object_length(array));
}

static void shapes_check_block(struct known_classes *known, struct gc_block *block)
{
	const struct fallow_object *before = NULL;

	for (struct walk walk = walk_all(block);
	     block->is_huge ? !before && walk.at < span_end(block->span) :
			      walk_reach_object(&walk);) {
		const struct fallow_object *object = (struct fallow_object *)walk.at;
		const uintptr_t header = object_header(object);
		const size_t room =
			(size_t)((block->is_huge ? span_end(block->span) : walk.row_end) - walk.at);
		const bool has_class = shapes_has_class(known, header);
		size_t step;

		if (!has_class && before && object_class(before)->public.element_size)
			shapes_blame_length(before);
		if (!has_class)
			walk_report_header(object);
		step = header_class(header)->public.element_size;
		if (step &&
		    (object_length(object) > room / step || object_size(object, header) > room))
			shapes_blame_length(object);
		walk.at += object_size(object, header);
		before = object;
	}
}

void shapes_check(const struct fallow_heap *heap)
{
	struct known_classes known = { 0 };

	gc_for_each_block(block, &heap->blocks)
		shapes_check_block(&known, block);
}

void shapes_check_before(const struct gc_block *block, const struct fallow_object *target)
{
	const struct fallow_object *before = walk_find_start(block, (char *)target);

	if (before && before != target && block_holds_young(target) &&
	    object_class(before)->public.element_size && (const char *)target < block->swept &&
	    shapes_has_class(&(struct known_classes){ 0 }, object_header(target)))
		shapes_blame_length(before);
}
