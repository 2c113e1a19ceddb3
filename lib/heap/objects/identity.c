/* SPDX-License-Identifier: MIT */
/* What stays the same wherever an object moves: its size, hash, space and heap. And pins, which keep it still. */
#include <errno.h>

#include "heap/objects/move.h"
#include "heap/spaces/block.h"
#include "heap/spaces/restored.h"

size_t fallow_object_size(const void *object)
{
	return object_size(object, object_header(object));
}

uint64_t fallow_object_hash(void *object)
{
	const uintptr_t header = object_header(object);
	const struct gc_block *block = gc_block_of(object);

	if (header & HEADER_HASH_STORED)
		return *(uint64_t *)((char *)object + object_size(object, header) - WORD);
	if (!(header & HEADER_HASHED) && !block->is_sealed)
		__atomic_fetch_or((unsigned char *)object, HEADER_HASHED, __ATOMIC_RELAXED);
	return move_hash_here(object);
}

enum fallow_space fallow_space_of(const void *object)
{
	const struct gc_block *block = gc_block_of(object);

	if (object_header(object) & HEADER_CODE)
		return FALLOW_SPACE_CODE;
	return !block->is_huge && block_holds_young(object) ? FALLOW_SPACE_YOUNG :
							      block_account(block);
}

struct fallow_heap *fallow_heap_of(const void *object)
{
	return heap_of_block(gc_block_of(object));
}

int fallow_pin(struct fallow_thread *thread, void *object)
{
	struct fallow_heap *heap = heap_of_block(block_of_argument(thread, object, __func__));
	struct table_entry *pin;

	if (gc_block_of(object)->space == FALLOW_SPACE_SNAPSHOT)
		restored_load(object);
	heap_lock(heap);
	pin = table_add(&heap->roots.pins, (uintptr_t)object);
	if (pin)
		pin->value++;
	heap_unlock(heap);
	return pin ? 0 : -ENOMEM;
}

void fallow_unpin(struct fallow_thread *thread, void *object)
{
	struct fallow_heap *heap = heap_of_block(block_of_argument(thread, object, __func__));
	struct table_entry *pin;

	heap_lock(heap);
	pin = table_find(&heap->roots.pins, (uintptr_t)object);
	if (!pin)
		message_abort("fallow_unpin: the %s at %p is not pinned",
			      object_class(object)->name, object);
	if (!--pin->value)
		table_remove(&heap->roots.pins, pin);
	heap_unlock(heap);
}
