/* SPDX-License-Identifier: MIT */
/* Takes a visitor over an object's slots, and serves the embedder's callbacks. */
#include "heap/objects/visitor.h"

static fallow_value visit_value(struct fallow_visitor *visitor, fallow_value value,
				const fallow_value *slot)
{
	struct fallow_object *object = value_object(&visitor->tagging, value);

	return object ? value_moved(value, object, visitor->strong(visitor, object, slot)) : value;
}

void fallow_visit(struct fallow_visitor *visitor, fallow_value *slot)
{
	const fallow_value before = word_peek(slot), value = visit_value(visitor, before, slot);

	/* A page that a fork shares stays shared if nothing on it has moved. */
	if (value != before)
		*slot = value;
}

fallow_value fallow_visit_value(struct fallow_visitor *visitor, fallow_value value)
{
	return visit_value(visitor, value, NULL);
}

void fallow_visit_derived(struct fallow_visitor *visitor, fallow_value base, uintptr_t *derived)
{
	uintptr_t distance = visit_value(visitor, base, NULL) - base;

	if (distance)
		*derived += distance;
}

void fallow_visit_weak(struct fallow_visitor *visitor, fallow_value *slot)
{
	if (visitor->weak)
		visitor->weak(visitor, slot);
	else
		fallow_visit(visitor, slot);
}

void fallow_visit_ephemeron(struct fallow_visitor *visitor, fallow_value *key, fallow_value *value)
{
	if (visitor->ephemeron) {
		visitor->ephemeron(visitor, key, value);
		return;
	}
	fallow_visit(visitor, key);
	fallow_visit(visitor, value);
}

void visit_reference(fallow_value *slot, void *visitor)
{
	fallow_visit(visitor, slot);
}

/* Two tracers may be here for one word, and then both store the same. */
void visit_pointer_to(struct fallow_visitor *visitor, uintptr_t *word, uintptr_t address,
		      struct fallow_object *object)
{
	const struct fallow_object *now = object ? visitor->strong(visitor, object, NULL) : NULL;

	if (now != object)
		*word = address + ((uintptr_t)now - (uintptr_t)object);
}

void visit_layout(struct fallow_visitor *visitor, fallow_value *words, const struct layout *layout)
{
	for_each_slot(slot, words, layout->strong)
		fallow_visit(visitor, slot);
	for_each_slot(slot, words, layout->weak)
		fallow_visit_weak(visitor, slot);
	for_each_slot(key, words, layout->ephemerons)
		fallow_visit_ephemeron(visitor, key, key + 1);
	for_each_slot(word, words, layout_pointers(layout))
		visitor->pointer(visitor, word,
				 layout->interior >> (word - words) & 1 ? POINTER_INTERIOR :
									  POINTER_UNTAGGED);
}

void visit_fixed_part(struct fallow_visitor *visitor, struct fallow_object *object)
{
	const struct class *class = object_class(object);

	if (class->public.object)
		visitor->strong(visitor, class->public.object, NULL);
	/* The callback comes first, so that it finds the bases of its derived pointers as they were. */
	if (class->trace)
		class->trace(object, visitor);
	visit_layout(visitor, (fallow_value *)object, &class->fixed);
}

void visit_object(struct fallow_visitor *visitor, struct fallow_object *object)
{
	const struct class *class = object_class(object);

	visit_fixed_part(visitor, object);
	for (size_t i = 0; layout_slots(&class->element) && i < object_length(object); i++)
		visit_layout(visitor, object_element(object, class, i), &class->element);
}

void visit_elements_in(struct fallow_visitor *visitor, struct fallow_object *object,
		       struct span part)
{
	const struct class *class = object_class(object);
	const size_t fixed = class->fixed_size, step = class->public.element_size;
	const size_t from = (size_t)(part.start - (char *)object);

	if (!layout_slots(&class->element))
		return;
	for (size_t i = size_excess(from, fixed) / step;
	     i < object_length(object) && fixed + i * step < from + part.size; i++)
		visit_layout(visitor, object_element(object, class, i), &class->element);
}

/* The callback comes first, and is asked about all that its layout is about to update. */
static void visit_part(struct fallow_visitor *visitor, struct fallow_object *object,
		       struct span part, const struct layout *layout)
{
	const struct class *class = object_class(object);
	const struct span words = span_around(part, WORD);

	if (class->trace)
		class->trace_range(object, visitor, (fallow_value *)words.start, words.size / WORD);
	visit_layout(visitor, (fallow_value *)part.start, layout);
}

void visit_one_slot(struct fallow_visitor *visitor, struct fallow_object *object,
		    fallow_value *slot)
{
	static const struct layout no_slots;
	const uintptr_t header = object_header(object);
	const struct class *class = header_class(header);
	const size_t fixed = class->fixed_size, step = class->public.element_size;
	const size_t offset = (uintptr_t)slot - (uintptr_t)object;

	/* The object may have shrunk, or been given another class, since the slot was stored to. */
	if (class->is_all_strong &&
	    object_has_word_in(object, slot, class->fixed.strong, class->element.strong))
		fallow_visit(visitor, slot);
	else if (class->trace && !class->trace_range)
		visit_object(visitor, object);
	else if (offset < fixed && layout_slots(&class->fixed))
		visit_part(visitor, object, (struct span){ (char *)object, fixed }, &class->fixed);
	else if (layout_slots(&class->element) && offset - fixed < object_length(object) * step)
		visit_part(visitor, object,
			   (struct span){
				   (char *)object_element(object, class, (offset - fixed) / step),
				   step },
			   &class->element);
	else
		visit_part(visitor, object, SPAN_OF(slot), &no_slots);
}
