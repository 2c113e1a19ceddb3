/* SPDX-License-Identifier: MIT */
/* What an object is, and keeps being, wherever it goes: its size, hash and space; and pins. */
#include <errno.h>

#include "base/message.h"
#include "heap/barrier.h"
#include "heap/move.h"
#include "heap/restored.h"

size_t fallow_object_size(const void *object)
{
	return object_size(object, object_header(object));
}

uint64_t fallow_object_hash(void *object)
{
	const uintptr_t header = object_header(object);
	const struct tract *tract = tract_of(object);

	if (header & HEADER_HASH_STORED)
		return *(uint64_t *)((char *)object + object_size(object, header) - WORD);
	if (!(header & HEADER_HASHED) && !tract->is_sealed)
		__atomic_fetch_or((unsigned char *)object, HEADER_HASHED, __ATOMIC_RELAXED);
	return move_hash_here(object);
}

enum fallow_space fallow_space_of(const void *object)
{
	const struct tract *tract = tract_of(object);

	if (object_header(object) & HEADER_CODE)
		return FALLOW_SPACE_CODE;
	return !tract->is_huge && barrier_is_young(object) ? FALLOW_SPACE_YOUNG :
							     tract_space(tract);
}

struct fallow_heap *fallow_heap_of(const void *object)
{
	return tract_of(object)->heap;
}

int fallow_pin(struct fallow_thread *thread, void *object)
{
	struct fallow_heap *heap = tract_of_argument(thread_of(thread), object, __func__)->heap;
	struct table_entry *pin;

	if (tract_of(object)->rules == FALLOW_SPACE_SNAPSHOT)
		restored_load(object);
	heap_lock(heap);
	pin = table_add(&heap->pins, (uintptr_t)object);
	if (pin)
		pin->value++;
	heap_unlock(heap);
	return pin ? 0 : -ENOMEM;
}

void fallow_unpin(struct fallow_thread *thread, void *object)
{
	struct fallow_heap *heap = tract_of_argument(thread_of(thread), object, __func__)->heap;
	struct table_entry *pin;

	heap_lock(heap);
	pin = table_find(&heap->pins, (uintptr_t)object);
	if (!pin)
		message_abort("fallow_unpin: the %s at %p is not pinned",
			      object_class(object)->name, object);
	if (!--pin->value)
		table_remove(&heap->pins, pin);
	heap_unlock(heap);
}
