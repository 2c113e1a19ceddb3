/* SPDX-License-Identifier: MIT */
/* The GC_STARTS bits that this leaves are those that walk_index() would. */
#include "heap/dump/ordinals.h"

#include <stdlib.h>
#include <string.h>

#include "gc/bitmap.h"

#define STEP (4 * KIB)

struct place {
	size_t first;
	uint16_t before[GC_BLOCK_SIZE / STEP]; /* objects before the step, if one starts in it */
};

/* The starts of the step that @address is in, as far as @address itself. */
static size_t ordinals_count_in_step(const void *address)
{
	const uint64_t *last = gc_bitmap_of(GC_STARTS, address);
	size_t count =
		(size_t)__builtin_popcountl(*last & ((UINT64_C(1) << gc_bitmap_bit(address)) - 1));

	for (const uint64_t *word = gc_bitmap_of(GC_STARTS, address_down((char *)address, STEP));
	     word < last; word++)
		count += (size_t)__builtin_popcountl(*word);
	return count;
}

bool ordinals_add(struct ordinals *ordinals, const struct fallow_object *object)
{
	struct table_entry *slot = table_add(&ordinals->places, (uintptr_t)object / GC_BLOCK_SIZE);
	struct place *place = slot ? (struct place *)slot->value : NULL;
	const size_t step = (uintptr_t)object % GC_BLOCK_SIZE / STEP;

	if (slot && !place && (place = malloc(sizeof(*place)))) {
		slot->value = (uintptr_t)memset(place, 0xff, sizeof(*place));
		place->first = ordinals->count;
		memset(gc_bitmap_of(GC_STARTS, address_down((char *)object, GC_BLOCK_SIZE)), 0,
		       GC_BITMAP_WORDS * sizeof(uint64_t));
	}
	if (!place)
		return false;
	if (place->before[step] == UINT16_MAX)
		place->before[step] = (uint16_t)(ordinals->count - place->first);
	*gc_bitmap_of(GC_STARTS, object) |= UINT64_C(1) << gc_bitmap_bit(object);
	ordinals->count++;
	return true;
}

size_t ordinals_find(const struct ordinals *ordinals, const void *address)
{
	const struct table_entry *slot =
		table_find(&ordinals->places, (uintptr_t)address / GC_BLOCK_SIZE);
	const struct place *place = slot ? (const struct place *)slot->value : NULL;

	if (!place || !(*gc_bitmap_of(GC_STARTS, address) >> gc_bitmap_bit(address) & 1))
		return ORDINAL_NONE;
	return place->first + place->before[(uintptr_t)address % GC_BLOCK_SIZE / STEP] +
	       ordinals_count_in_step(address);
}

void ordinals_free(struct ordinals *ordinals)
{
	table_for_each(slot, &ordinals->places)
		free((void *)slot->value);
	table_free(&ordinals->places);
}
