/* SPDX-License-Identifier: MIT */
/* Moves objects, for a young collection or a compaction. */
#ifndef FALLOW_HEAP_OBJECTS_MOVE_H
#define FALLOW_HEAP_OBJECTS_MOVE_H

#include <string.h>

#include "base/data/table.h"
#include "heap/objects/object.h"

/* The hash of an object that has not moved since it was first asked for. */
static inline uint64_t move_hash_here(const struct fallow_object *object)
{
	return table_mix(gc_block_of(object)->salt + (uintptr_t)object % GC_BLOCK_SIZE);
}

/* The bytes that an object of @size needs once it has moved. */
static ALWAYS_INLINE size_t move_size(uintptr_t header, size_t size)
{
	return (header & (HEADER_HASHED | HEADER_HASH_STORED)) == HEADER_HASHED ? size + WORD :
										  size;
}

/* Copies @object, of @size bytes, to @room, and leaves its new address behind. */
static ALWAYS_INLINE struct fallow_object *move_object(struct fallow_object *object,
						       uintptr_t header, size_t size, char *room)
{
	struct fallow_object *copy = (struct fallow_object *)room;

	/* Two overlapping moves of a fixed size are several times faster than a call. */
	if (likely(size >= 16 && size <= 32)) {
		memcpy(room, object, 16);
		memcpy(room + size - 16, (char *)object + size - 16, 16);
	} else if (likely(size > 32 && size <= 64)) {
		memcpy(room, object, 32);
		memcpy(room + size - 32, (char *)object + size - 32, 32);
	} else {
		memcpy(room, object, size);
	}
	if (unlikely(move_size(header, size) != size)) {
		*(uint64_t *)(room + size) = move_hash_here(object);
		copy->header = header | HEADER_HASH_STORED;
	}
	object->header = (uintptr_t)copy << HEADER_CLASS_SHIFT | HEADER_FORWARDED;
	return copy;
}

#endif
