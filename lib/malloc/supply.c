/* SPDX-License-Identifier: MIT */
/* Passes batches of blocks to arenas or large.c, and records the trend that shrink.c acts on. */
#include "malloc/supply.h"

#include "malloc/large.h"
#include "malloc/misuse.h"
#include "region/allowance.h"
#include "region/purge.h"
#include "region/reservation.h"

struct supply_trend supply_trend;

/* The fall is tracked only while free memory cannot wait for a purge round. */
static void supply_note_taken(size_t size)
{
	size_t fall;

	if (unlikely(relaxed_load(&supply_trend.is_shrinking)))
		relaxed_store(&supply_trend.is_shrinking, false);
	if (allowance_may_wait())
		return;
	fall = relaxed_load(&supply_trend.fall);
	relaxed_store(&supply_trend.fall, size_excess(fall, size));
	allowance_note_taken(size_excess(size, fall));
}

size_t supply_take(struct arena *arena, size_t class, void **end, size_t count)
{
	ASSERT(count && class >= CLASS_FIRST && class < CLASS_END);
	if (class >= CLASS_SLAB_END) {
		end[-1] = large_allocate(class_size(class), 0, LARGE_AS_FOUND);
		supply_note_taken(0);
		return end[-1] ? 1 : 0;
	}
	count = arena ? arena_take(arena, class, end, count) : 0;
	supply_note_taken(count * class_size(class));
	return count;
}

struct calloc_block supply_take_for_calloc(struct arena *arena, size_t class)
{
	supply_note_taken(class_size(class));
	return arena_take_for_calloc(arena, class);
}

void supply_put(size_t class, void **blocks, size_t count)
{
	if (class >= CLASS_SLAB_END) {
		for (size_t i = 0; i < count; i++)
			large_free(blocks[i], class);
		return;
	}
	central_put(class, blocks, count);
	if (!allowance_may_wait())
		relaxed_store(&supply_trend.fall,
			      relaxed_load(&supply_trend.fall) + count * class_size(class));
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
