// SPDX-License-Identifier: MIT
/* Fills, merges and empties remembered sets. */
#include "heap/roots/remembered.h"

#include <string.h>

#include "base/data/table.h"

#define SLOTS_MAX (1U << 20)
#define SLOT_WORDS (sizeof(struct remembered_slot) / WORD)

bool remembered_add_object(struct remembered *set, struct fallow_object *object, bool is_shared)
{
	struct vector *objects = &set->objects;

	if (unlikely(objects->count == objects->capacity) && !vector_reserve(objects, 1))
		return false;
	if (!is_shared)
		object_set_flags(object, object_header(object) & ~(uintptr_t)HEADER_BARRIER);
	else if (!(__atomic_fetch_and((unsigned char *)object, (unsigned char)~HEADER_BARRIER,
				      __ATOMIC_RELAXED) &
		   HEADER_BARRIER))
		return true;
	objects->words[objects->count++] = (uintptr_t)object;
	return true;
}

bool remembered_add_slot(struct remembered *set, struct remembered_slot slot)
{
	if (remembered_slot_count(set) >= SLOTS_MAX || !vector_reserve(&set->slots, SLOT_WORDS))
		return false;
	*remembered_slot_at(set, remembered_slot_count(set)) = slot;
	set->slots.count += SLOT_WORDS;
	return true;
}

size_t remembered_count_store(struct remembered *set, const struct fallow_object *object)
{
	struct remembered_count *count =
		&set->counts[table_mix((uintptr_t)object) % REMEMBERED_COUNTS];

	if (count->object != object)
		*count = (struct remembered_count){ object, 0 };
	return ++count->stores;
}

void remembered_take(struct remembered *set, struct remembered *from)
{
	set->is_incomplete |= from->is_incomplete;
	set->is_incomplete |= !vector_move(&set->objects, &from->objects, from->objects.count);
	set->is_incomplete |= !vector_move(&set->slots, &from->slots, from->slots.count);
	remembered_clear(from);
}

void remembered_clear(struct remembered *set)
{
	vector_clear(&set->objects);
	vector_clear(&set->slots);
	set->is_incomplete = false;
	memset(set->counts, 0, sizeof(set->counts));
}

void remembered_free(struct remembered *set)
{
	vector_free(&set->objects);
	vector_free(&set->slots);
}
