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
	const struct gc_block *block = gc_metadata_find_block((uintptr_t)object);
	uintptr_t header;
	uint64_t hash;

	if (unlikely(!block))
		return table_mix((uintptr_t)object);
	header = object_header(object);
	if (header & HEADER_HASH_STORED)
		return *(uint64_t *)((char *)object + object_size(object, header) - WORD);
	if (!(header & HEADER_HASHED) && !block->is_sealed)
		__atomic_fetch_or((unsigned char *)object, HEADER_HASHED, __ATOMIC_RELAXED);
	if (likely(!block->hashes))
		return move_hash_of_place(object);
	heap_lock(heap_of_block(block));
	hash = move_hash_here(object);
	heap_unlock(heap_of_block(block));
	return hash;
}

enum fallow_space fallow_space_of(const void *object)
{
	const struct gc_block *block = gc_block_of(object);

	if (object_header(object) & HEADER_CODE)
		return FALLOW_SPACE_CODE;
	return !block->is_huge && block_holds_young(object) ? FALLOW_SPACE_YOUNG :
							      block_account(block);
}

struct fallow_heap *fallow_heap_of(const void *address)
{
	const struct gc_block *block = gc_metadata_find_block((uintptr_t)address);
	struct gc_blocks *owner = block ? __atomic_load_n(&block->owner, __ATOMIC_RELAXED) : NULL;

	return owner ? container_of(owner, struct fallow_heap, blocks) : NULL;
}

static bool identity_is_constant(struct fallow_thread *thread, const void *object)
{
	return thread_of(thread)->heap->tagging.refers_outside && object && !fallow_heap_of(object);
}

int fallow_pin(struct fallow_thread *thread, void *object)
{
	struct fallow_heap *heap;
	struct table_entry *pin;

	if (identity_is_constant(thread, object))
		return 0;
	heap = heap_of_block(block_of_argument(thread, object, __func__));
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
	struct fallow_heap *heap;
	struct table_entry *pin;

	if (identity_is_constant(thread, object))
		return;
	heap = heap_of_block(block_of_argument(thread, object, __func__));
	heap_lock(heap);
	pin = table_find(&heap->roots.pins, (uintptr_t)object);
	if (!pin)
		message_abort("fallow_unpin: the %s at %p is not pinned",
			      object_class(object)->name, object);
	if (!--pin->value)
		table_remove(&heap->roots.pins, pin);
	heap_unlock(heap);
}
