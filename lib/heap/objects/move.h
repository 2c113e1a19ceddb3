/* SPDX-License-Identifier: MIT */
/* Moves objects, for a young collection or a compaction. */
#ifndef FALLOW_HEAP_OBJECTS_MOVE_H
#define FALLOW_HEAP_OBJECTS_MOVE_H

#include <string.h>

#include "base/data/table.h"
#include "heap/objects/object.h"

static inline uint64_t move_hash_of_place(const struct fallow_object *object)
{
	return table_mix(gc_block_of(object)->salt + (uintptr_t)object % GC_BLOCK_SIZE);
}

/* The hash of an object that has not moved since it was first asked for. */
static inline uint64_t move_hash_here(const struct fallow_object *object)
{
	const struct gc_block *block = gc_block_of(object);
	const struct table_entry *kept =
		block->hashes ? table_find(block->hashes, (uintptr_t)object) : NULL;

	return kept ? kept->value : move_hash_of_place(object);
}

/* The bytes that an object of @size needs once it has moved. */
static ALWAYS_INLINE size_t move_size(uintptr_t header, size_t size)
{
	return (header & (HEADER_HASHED | HEADER_HASH_STORED)) == HEADER_HASHED ? size + WORD :
										  size;
}

/* Two overlapping moves of a fixed size are several times faster than a call. */
static ALWAYS_INLINE void move_bytes(char *to, const char *from, size_t size)
{
	if (likely(size >= 16 && size <= 32)) {
		memcpy(to, from, 16);
		memcpy(to + size - 16, from + size - 16, 16);
	} else if (likely(size > 32 && size <= 64)) {
		memcpy(to, from, 32);
		memcpy(to + size - 32, from + size - 32, 32);
	} else if (size == WORD) {
		memcpy(to, from, WORD);
	} else {
		memcpy(to, from, size);
	}
}

/*
 * Copies @object, of @size bytes, to @room, where it gets this @header; and leaves its new address behind.
 * The release pairs with the acquires of other tracers, which may be waiting for that address.
 */
static ALWAYS_INLINE void move_object(struct fallow_object *object, uintptr_t header, size_t size,
				      char *room)
{
	move_bytes(room + WORD, (char *)object + WORD, size - WORD);
	if (unlikely(move_size(header, size) != size)) {
		*(uint64_t *)(room + size) = move_hash_here(object);
		header |= HEADER_HASH_STORED;
	}
	((struct fallow_object *)room)->header = header;
	__atomic_store_n(&object->header, (uintptr_t)room << HEADER_CLASS_SHIFT | HEADER_FORWARDED,
			 __ATOMIC_RELEASE);
}

#endif
