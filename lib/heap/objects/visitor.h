/* SPDX-License-Identifier: MIT */
/* A visitor is what one pass over the heap does with each slot. */
#ifndef FALLOW_HEAP_OBJECTS_VISITOR_H
#define FALLOW_HEAP_OBJECTS_VISITOR_H

#include "base/data/span.h"
#include "heap/objects/object.h"

/* Of a word that holds a plain address. */
enum pointer_kind {
	POINTER_UNTAGGED,
	POINTER_INTERIOR,
};

struct fallow_visitor {
	struct fallow_heap *heap;
	struct tagging tagging;
	/* Returns where @object, which is not NULL, is from now on. @slot is NULL if there is none. */
	struct fallow_object *(*strong)(struct fallow_visitor *visitor,
					struct fallow_object *object, const fallow_value *slot);
	/* If these are NULL, such slots count as strong. */
	void (*weak)(struct fallow_visitor *visitor, fallow_value *slot);
	void (*ephemeron)(struct fallow_visitor *visitor, fallow_value *key, fallow_value *value);
	/* Finds the object, if any, that @word leads to, and has visit_pointer_to() do the rest. */
	void (*pointer)(struct fallow_visitor *visitor, uintptr_t *word, enum pointer_kind kind);
	bool is_beside_program; /* the heap's threads are running, and nothing moves */
};

/* @address is what was read from @word, and lies in @object unless that is NULL. */
void visit_pointer_to(struct fallow_visitor *visitor, uintptr_t *word, uintptr_t address,
		      struct fallow_object *object);

void visit_layout(struct fallow_visitor *visitor, fallow_value *words, const struct layout *layout);

/* Everything but the elements: the class's object, the fixed slots, and what the callback reports. */
void visit_fixed_part(struct fallow_visitor *visitor, struct fallow_object *object);
void visit_object(struct fallow_visitor *visitor, struct fallow_object *object);

/* The elements that overlap a @part of the object. */
void visit_elements_in(struct fallow_visitor *visitor, struct fallow_object *object,
		       struct span part);

/* At least one @slot of an object whose class has no callback, or has one for ranges. */
void visit_one_slot(struct fallow_visitor *visitor, struct fallow_object *object,
		    fallow_value *slot);

/* fallow_visit(), in the form of a ref_visit whose data is the visitor. */
void visit_reference(fallow_value *slot, void *visitor);

#endif
