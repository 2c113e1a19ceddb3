/* SPDX-License-Identifier: MIT */
/*
 * Objects are laid out depth first, in the order of their slots. The image then depends only on the
 * graph, and what one object leads to lies close after it.
 */
#include "snapshot/plan.h"

#include <errno.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/message.h"
#include "heap/objects/move.h"
#include "heap/objects/padding.h"
#include "heap/spaces/pointers.h"
#include "snapshot/format.h"

static struct plan *plan_of(struct fallow_visitor *visitor)
{
	return container_of(visitor, struct plan, visitor);
}

static void plan_need(struct plan *plan, bool had_memory)
{
	if (!had_memory && !plan->fault.code)
		error_set(&plan->fault, -ENOMEM, "no memory to lay out the objects");
}

static void plan_refuse(struct plan *plan, const struct fallow_object *object, const char *why)
{
	if (plan->fault.code)
		return;
	if (object)
		error_set(&plan->fault, -EINVAL, "the %.100s at %p %s", object_class(object)->name,
			  (const void *)object, why);
	else
		error_set(&plan->fault, -EINVAL, "a root %s", why);
}

static uint32_t *plan_entry(struct plan *plan, const struct fallow_object *object, bool create)
{
	const uintptr_t block = align_down((uintptr_t)object, GC_BLOCK_SIZE);

	if (block != plan->last_block || !plan->last_offsets) {
		struct table_entry *entry = create ? table_add(&plan->offsets, block) :
						     table_find(&plan->offsets, block);

		if (entry && !entry->value && create)
			entry->value = (uintptr_t)calloc(GC_BLOCK_SIZE / WORD, sizeof(uint32_t));
		if (!entry || !entry->value)
			return NULL;
		plan->last_block = block;
		plan->last_offsets = (uint32_t *)entry->value;
	}
	return &plan->last_offsets[(uintptr_t)object % GC_BLOCK_SIZE / WORD];
}

size_t plan_offset(struct plan *plan, const struct fallow_object *object)
{
	const uint32_t *entry = plan_entry(plan, object, false);

	return entry && *entry ? (*entry - 1) * WORD : PLAN_ABSENT;
}

const struct fallow_object *plan_find_object(const struct plan *plan, uintptr_t address,
					     enum pointer_kind kind)
{
	struct gc_block *block = gc_block_find(&plan->visitor.heap->blocks, address);

	if (!block)
		return NULL;
	return kind == POINTER_UNTAGGED ? (const struct fallow_object *)address :
					  pointers_find_exactly(block, address);
}

static void plan_push(struct plan *plan, const struct fallow_object *object)
{
	if (!gc_block_find(&plan->visitor.heap->blocks, (uintptr_t)object))
		plan_refuse(plan, plan->holder, "refers to something outside its heap");
	else
		plan_need(plan, vector_push(&plan->stack, (uintptr_t)object));
}

static bool plan_is_inside(struct plan *plan, const fallow_value *slot)
{
	const struct fallow_object *holder = plan->holder;
	const size_t offset = (uintptr_t)slot - (uintptr_t)holder;

	if (slot && offset < object_size(holder, object_header(holder)) && offset % WORD == 0)
		return true;
	plan_refuse(plan, holder, "has a reference that is not in one of its own words");
	return false;
}

static struct fallow_object *plan_strong(struct fallow_visitor *visitor,
					 struct fallow_object *object, const fallow_value *slot)
{
	struct plan *plan = plan_of(visitor);

	if ((!slot && object == object_class(plan->holder)->public.object) ||
	    plan_is_inside(plan, slot))
		plan_push(plan, object);
	return object;
}

static void plan_pointer(struct fallow_visitor *visitor, uintptr_t *word, enum pointer_kind kind)
{
	const struct fallow_object *object = plan_find_object(plan_of(visitor), *word, kind);

	if (object)
		plan_push(plan_of(visitor), object);
	else if (fallow_heap_of((void *)*word))
		plan_refuse(plan_of(visitor), plan_of(visitor)->holder,
			    "has an address that is in no object of its heap");
}

static void plan_weak(struct fallow_visitor *visitor, fallow_value *slot)
{
	plan_is_inside(plan_of(visitor), slot);
}

static void plan_ephemeron(struct fallow_visitor *visitor, fallow_value *key, fallow_value *value)
{
	struct plan *plan = plan_of(visitor);
	const struct fallow_object *awaited = value_object(&visitor->tagging, *key);
	const struct fallow_object *held = value_object(&visitor->tagging, *value);
	struct table_entry *entry;

	if (!plan_is_inside(plan, key) || !plan_is_inside(plan, value) || !held)
		return;
	if (!awaited || plan_offset(plan, awaited) != PLAN_ABSENT) {
		plan_push(plan, held);
		return;
	}
	entry = table_add(&plan->awaited, (uintptr_t)awaited);
	plan_need(plan, entry && vector_push(&plan->waiting, (uintptr_t)held) &&
				vector_push(&plan->waiting, entry->value));
	if (entry && !plan->fault.code)
		entry->value = plan->waiting.count - 1;
}

static void plan_release_values(struct plan *plan, const struct fallow_object *key)
{
	const struct table_entry *entry =
		plan->awaited.count ? table_find(&plan->awaited, (uintptr_t)key) : NULL;

	for (size_t link = entry ? entry->value : 0; link; link = plan->waiting.words[link])
		plan_push(plan, (const struct fallow_object *)plan->waiting.words[link - 1]);
}

static void plan_note_class(struct plan *plan, const struct class *class)
{
	struct table_entry *entry;

	if (likely(table_find(&plan->class_indexes, (uintptr_t) class)))
		return;
	entry = table_add(&plan->class_indexes, (uintptr_t) class);
	if (entry)
		entry->value = plan->classes.count;
	plan_need(plan, entry && vector_push(&plan->classes, (uintptr_t) class));
}

static void plan_place(struct plan *plan, struct fallow_object *object, uint32_t *entry)
{
	const uintptr_t header = plan_header(object);
	const size_t size = move_size(header, object_size(object, header));

	if (header_class(header)->public.header & HEADER_PADDED)
		plan->size = align_up(plan->size, PADDING_ALIGNMENT);
	if (size_min(size, RESTORED_WHOLE) > FORMAT_CHUNK - plan->size % FORMAT_CHUNK)
		plan->size = align_up(plan->size, FORMAT_CHUNK);
	if (size > FORMAT_IMAGE_MAX - plan->size) {
		error_set(&plan->fault, -EFBIG, "the objects pass a snapshot's limit of 32 GiB");
		return;
	}
	ASSERT(!*entry && plan->size % WORD == 0);
	*entry = (uint32_t)(plan->size / WORD + 1);
	plan->size += size;
	plan_need(plan, vector_push(&plan->objects, (uintptr_t)object));
	plan_note_class(plan, header_class(header));
	if ((header & HEADER_CODE) || header_class(header)->is_transient)
		plan_refuse(plan, object, "means nothing in another process");
}

static void plan_expand(struct plan *plan, struct fallow_object *object)
{
	size_t low = plan->stack.count, high;

	plan->holder = object;
	plan_release_values(plan, object);
	visit_object(&plan->visitor, object);
	/* Reverses what was pushed, so that the first slot's object is placed first. */
	for (high = plan->stack.count; high - low > 1; low++) {
		const uintptr_t last = plan->stack.words[--high];

		plan->stack.words[high] = plan->stack.words[low];
		plan->stack.words[low] = last;
	}
}

int plan_add(struct plan *plan, fallow_value value)
{
	const struct fallow_object *root = value_object(&plan->visitor.tagging, value);

	plan->holder = NULL;
	if (root)
		plan_push(plan, root);
	while (plan->stack.count && !plan->fault.code) {
		struct fallow_object *object = (void *)plan->stack.words[--plan->stack.count];
		uint32_t *entry = plan_entry(plan, object, true);

		plan_need(plan, entry);
		if (!entry || *entry)
			continue;
		plan_place(plan, object, entry);
		if (!plan->fault.code)
			plan_expand(plan, object);
	}
	return -plan->fault.code;
}

/* Ordered by their objects, since the heap's list is in the order of their making. */
static int plan_compare_classes(const void *a, const void *b, void *plan)
{
	const size_t first = plan_offset(plan, (*(const struct class *const *)a)->public.object);
	const size_t second = plan_offset(plan, (*(const struct class *const *)b)->public.object);

	return (first > second) - (first < second);
}

int plan_finish(struct plan *plan)
{
	const size_t with_instances = plan->classes.count;

	for (const struct class *class = plan->visitor.heap->records.classes; class;
	     class = class->next) {
		if (plan_offset(plan, class->public.object) != PLAN_ABSENT)
			plan_note_class(plan, class);
	}
	/* No object's header has the index of one of these classes. */
	if (plan->classes.count > with_instances)
		qsort_r(plan->classes.words + with_instances, plan->classes.count - with_instances,
			WORD, plan_compare_classes, plan);
	return -plan->fault.code;
}

void plan_init(struct plan *plan, struct fallow_heap *heap)
{
	*plan = (struct plan){ .visitor = { heap, heap->tagging, plan_strong, plan_weak,
					    plan_ephemeron, plan_pointer,
					    .is_beside_program = false } };
	heap->spaces.epoch++;
}

void plan_free(struct plan *plan)
{
	table_for_each(block, &plan->offsets)
		free((void *)block->value);
	table_free(&plan->offsets);
	table_free(&plan->class_indexes);
	table_free(&plan->awaited);
	vector_free(&plan->objects);
	vector_free(&plan->classes);
	vector_free(&plan->stack);
	vector_free(&plan->waiting);
}
