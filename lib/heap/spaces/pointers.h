/* SPDX-License-Identifier: MIT */
/*
 * From a plain address to its object. The exact answer needs an index of the block, which can be made only while
 * the heap is stopped and none of the block's objects has moved. A *rough* answer needs none: it is an aligned address
 * in the object, for which all the side metadata says what it does for the object itself.
 */
#ifndef FALLOW_HEAP_SPACES_POINTERS_H
#define FALLOW_HEAP_SPACES_POINTERS_H

#include "heap/heap.h"
#include "heap/objects/visitor.h"

static inline struct fallow_object *pointers_find_roughly(const struct gc_block *block,
							  uintptr_t address)
{
	return (struct fallow_object *)(block->is_huge ? (uintptr_t)block->span.start :
							 align_down(address, WORD));
}

/* What a store of @value to a @slot of @holder makes that refer to, perhaps roughly; or NULL. */
static ALWAYS_INLINE const struct fallow_object *pointers_target(const struct tagging *tagging,
								 const struct fallow_object *holder,
								 const fallow_value *slot,
								 fallow_value value)
{
	const struct class *class = object_class(holder);
	const struct gc_block *block;

	if (likely(!class->has_pointers) ||
	    !object_has_word_in(holder, slot, layout_pointers(&class->fixed),
				layout_pointers(&class->element)))
		return value_object(tagging, value);
	block = gc_metadata_find_block(value);
	return block ? pointers_find_roughly(block, value) : NULL;
}

/* The object that has @address, in a @block of a stopped heap; or NULL. */
struct fallow_object *pointers_find_exactly(struct gc_block *block, uintptr_t address);

/* The @pointer operation of a visitor that moves nothing. It is rough only for a shared heap that is running. */
void pointers_visit(struct fallow_visitor *visitor, uintptr_t *word, enum pointer_kind kind);

#endif
