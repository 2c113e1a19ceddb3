/* SPDX-License-Identifier: MIT */
/* Finds the object around an address. */
#include "heap/spaces/pointers.h"

#include "heap/spaces/block.h"
#include "heap/spaces/restored.h"
#include "heap/spaces/walk.h"

struct fallow_object *pointers_find_exactly(struct gc_block *block, uintptr_t address)
{
	heap_assert_stopped(heap_of_block(block));
	if (block->space == FALLOW_SPACE_SNAPSHOT)
		return restored_find(block->restored, (char *)address);
	if (!block_drop_dead(block))
		return NULL;
	walk_index(block);
	return walk_find(block, (char *)address);
}

/* An address that is in no object is passed on, for the verifier to name. */
void pointers_visit(struct fallow_visitor *visitor, uintptr_t *word, enum pointer_kind kind)
{
	struct gc_block *block = block_find_visible(visitor->heap, *word);
	struct fallow_object *object = NULL;

	if (!block)
		return;
	if (kind == POINTER_UNTAGGED)
		object = (struct fallow_object *)*word;
	else if (heap_of_block(block)->mutators.is_busy)
		object = pointers_find_exactly(block, *word);
	visit_pointer_to(visitor, word, *word, object ?: pointers_find_roughly(block, *word));
}
