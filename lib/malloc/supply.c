/* SPDX-License-Identifier: MIT */
/* Where thread caches get blocks of a class and put them back. */
#include "malloc/supply.h"

#include "malloc/large.h"
#include "malloc/misuse.h"
#include "malloc/shrink.h"
#include "region/reservation.h"

size_t supply_take(struct arena *arena, size_t class, void **end, size_t count)
{
	if (class >= CLASS_SLAB_END) {
		end[-1] = large_allocate(class_size(class), 0, LARGE_AS_FOUND);
		shrink_note_taken(0);
		return end[-1] ? 1 : 0;
	}
	count = arena ? arena_take(arena, class, end, count) : 0;
	shrink_note_taken(count * class_size(class));
	return count;
}

struct zeroing supply_take_for_zeroing(struct arena *arena, size_t class)
{
	shrink_note_taken(class_size(class));
	return arena_take_for_zeroing(arena, class);
}

void supply_put(size_t class, void **blocks, size_t count)
{
	if (class >= CLASS_SLAB_END) {
		for (size_t i = 0; i < count; i++)
			large_free(blocks[i], class);
		return;
	}
	central_put(class, blocks, count);
	shrink_note_freed(count * class_size(class));
	purge_note_activity(count * class_size(class));
	purge_request();
}

static size_t supply_class_of(const void *block)
{
	size_t class = reservation_entry(reservation_of(block), block)->tag;

	if (class < CLASS_FIRST || class >= CLASS_SLAB_END)
		misuse_no_block(block);
	return class;
}

void supply_put_mixed(void **blocks, size_t count)
{
	while (count) {
		size_t class = supply_class_of(blocks[0]);
		size_t alike = 1;

		for (size_t i = 1; i < count; i++) {
			void *block = blocks[i];

			if (supply_class_of(block) == class) {
				blocks[i] = blocks[alike];
				blocks[alike++] = block;
			}
		}
		supply_put(class, blocks, alike);
		blocks += alike;
		count -= alike;
	}
}
