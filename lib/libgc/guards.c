// SPDX-License-Identifier: MIT
/* Writes and checks the header and guards of an object from the GC_debug_ functions. */
#include "libgc/guards.h"

/* No guard looks like a pointer, or suits another cell. */
#define GUARD_BEFORE UINT64_C(0xa11a5eed0b57ac1e)
#define GUARD_AFTER UINT64_C(0xfa110edf1e1d0e4d)

const size_t GC_debug_header_size = sizeof(struct debug_header);

size_t GC_get_debug_header_size(void)
{
	return sizeof(struct debug_header);
}

static uintptr_t debug_guard(struct span cell, uintptr_t which)
{
	return which ^ (uintptr_t)cell.start;
}

static uintptr_t *debug_last_word(struct span cell)
{
	return (uintptr_t *)span_end(cell) - 1;
}

struct span debug_room(struct span cell)
{
	return span_between(cell.start + sizeof(struct debug_header),
			    (char *)debug_last_word(cell));
}

static uintptr_t *debug_word_after(struct span cell, size_t size)
{
	return (uintptr_t *)(debug_room(cell).start + align_up(size, GUARD_SIZE));
}

struct debug_header *debug_header_of(struct span cell)
{
	struct debug_header *header = (struct debug_header *)cell.start;

	if (cell.size < sizeof(*header) + GUARD_SIZE)
		return NULL;
	return header->guard == debug_guard(cell, GUARD_BEFORE) ||
			       *debug_last_word(cell) == debug_guard(cell, GUARD_AFTER) ?
		       header :
		       NULL;
}

static const char *debug_find_write(struct span poisoned)
{
	for (const char *at = poisoned.start; at < span_end(poisoned); at++) {
		if ((unsigned char)*at != DEBUG_POISON)
			return at;
	}
	return NULL;
}

const void *debug_find_damage(struct span cell)
{
	const struct debug_header *header = (const struct debug_header *)cell.start;

	if (header->guard != debug_guard(cell, GUARD_BEFORE))
		return &header->guard;
	if (header->size == DEBUG_FREED)
		return libgc.delays_frees && fallow_cells_find(header).kind <= KIND_NORMAL ?
			       debug_find_write(debug_room(cell)) :
			       NULL;
	if (header->size > debug_room(cell).size)
		return &header->size;
	if (*debug_word_after(cell, header->size) != debug_guard(cell, GUARD_AFTER))
		return debug_word_after(cell, header->size);
	return *debug_last_word(cell) != debug_guard(cell, GUARD_AFTER) ? debug_last_word(cell) :
									  NULL;
}

void debug_forget(struct span cell)
{
	struct debug_header *header = debug_header_of(cell);

	if (!header)
		return;
	if (header->size <= debug_room(cell).size)
		*debug_word_after(cell, header->size) = 0;
	header->guard = *debug_last_word(cell) = 0;
}

void debug_write_guards(struct span cell, size_t size, struct debug_origin origin)
{
	*(struct debug_header *)cell.start =
		(struct debug_header){ origin.file, origin.line, size,
				       debug_guard(cell, GUARD_BEFORE) };
	*debug_word_after(cell, size) = *debug_last_word(cell) = debug_guard(cell, GUARD_AFTER);
}

void debug_mark_freed(struct span cell)
{
	((struct debug_header *)cell.start)->size = DEBUG_FREED;
	((struct debug_header *)cell.start)->guard = debug_guard(cell, GUARD_BEFORE);
}
