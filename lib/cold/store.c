/* SPDX-License-Identifier: MIT */
/* The store's segments. Each lies in memory or in the file, at the same offset in either. */
#include "cold/store.h"

#include <string.h>

#include "base/counters.h"
#include "base/kernel/dispose.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "cold/conceal.h"
#include "cold/spill.h"

enum segment_state {
	SEGMENT_FREE,
	SEGMENT_FILLING,
	SEGMENT_FULL,
	SEGMENT_SPILLING,
	SEGMENT_SPILLED,
};

struct segment {
	enum segment_state state;
	uint32_t used;
	uint32_t live;
};

static struct {
	struct span memory;
	struct span table;
	size_t count;	   /* in the table; all later ones are free */
	size_t first_free; /* no earlier segment is free */
	size_t first_full; /* likewise */
	size_t occupied;
	size_t filling;	 /* valid while that segment is in that state */
	size_t spilling; /* likewise */
} store;

static struct segment *cold_store_segment(size_t index)
{
	return (struct segment *)(void *)store.table.start + index;
}

static bool cold_store_has(size_t index, enum segment_state state)
{
	return index < store.count && cold_store_segment(index)->state == state;
}

static struct span cold_store_memory(size_t index)
{
	return (struct span){ store.memory.start + index * spill_segment_size(),
			      align_up(cold_store_segment(index)->used, geometry_page()) };
}

static void cold_store_return_memory(size_t index)
{
	sys_advise(cold_store_memory(index), MADV_DONTNEED_LOCKED);
	counter_subtract(COUNTER_COLD_STORED_BYTES, cold_store_segment(index)->used);
}

static void cold_store_free_if_dead(size_t index)
{
	struct segment *segment = cold_store_segment(index);

	if (segment->live || segment->state == SEGMENT_SPILLING)
		return;
	if (segment->state == SEGMENT_SPILLED)
		counter_subtract(COUNTER_COLD_FILE_BYTES, segment->used);
	else
		cold_store_return_memory(index);
	*segment = (struct segment){ 0 };
	store.first_free = size_min(store.first_free, index);
	if (!--store.occupied)
		spill_empty();
}

static void cold_store_note_full(size_t index)
{
	cold_store_segment(index)->state = SEGMENT_FULL;
	store.first_full = size_min(store.first_full, index);
}

static void cold_store_finish_spilling(void)
{
	struct segment *segment = cold_store_segment(store.spilling);

	if (spill_finish_write()) {
		cold_store_note_full(store.spilling);
	} else {
		cold_store_return_memory(store.spilling);
		counter_add(COUNTER_COLD_FILE_BYTES, segment->used);
		segment->state = SEGMENT_SPILLED;
	}
	cold_store_free_if_dead(store.spilling);
}

static bool cold_store_begin_segment(void)
{
	size_t index = store.first_free;

	while (index < store.count && !cold_store_has(index, SEGMENT_FREE))
		index++;
	/* The mapping must not move while the kernel reads it. */
	if ((index + 1) * spill_segment_size() > store.memory.size &&
	    cold_store_has(store.spilling, SEGMENT_SPILLING))
		cold_store_finish_spilling();
	if (sys_grow(&store.table, (index + 1) * sizeof(struct segment)) ||
	    conceal_grow(&store.memory, (index + 1) * spill_segment_size()))
		return false;
	store.count = size_max(store.count, index + 1);
	store.first_free += index == store.first_free;
	store.filling = index;
	store.occupied++;
	cold_store_segment(index)->state = SEGMENT_FILLING;
	return true;
}

bool cold_store_add(struct span bytes, struct cold_store_entry *entry)
{
	struct segment *segment;

	ASSERT(bytes.size && bytes.size <= cluster_size());
	if (cold_store_has(store.filling, SEGMENT_FILLING) &&
	    cold_store_segment(store.filling)->used + bytes.size > spill_segment_size())
		cold_store_note_full(store.filling);
	if (!cold_store_has(store.filling, SEGMENT_FILLING) && !cold_store_begin_segment())
		return false;
	segment = cold_store_segment(store.filling);
	*entry = (struct cold_store_entry){ (uint32_t)store.filling, segment->used,
					    (uint32_t)bytes.size };
	memcpy(cold_store_memory(store.filling).start + segment->used, bytes.start, bytes.size);
	segment->used += entry->size;
	segment->live += entry->size;
	counter_add(COUNTER_COLD_STORED_BYTES, bytes.size);
	return true;
}

void cold_store_remove(struct cold_store_entry entry)
{
	ASSERT(entry.segment < store.count &&
	       cold_store_segment(entry.segment)->live >= entry.size);
	cold_store_segment(entry.segment)->live -= entry.size;
	cold_store_free_if_dead(entry.segment);
}

int cold_store_read(struct cold_store_entry entry, enum cold_store_access access,
		    struct span *bytes)
{
	const struct segment *segment = cold_store_segment(entry.segment);
	const uint64_t start = entry.segment * (uint64_t)spill_segment_size();
	const size_t end =
		access == COLD_STORE_IN_ORDER ? segment->used : entry.offset + entry.size;

	ASSERT(segment->live && entry.offset + entry.size <= segment->used);
	*bytes = (struct span){ store.memory.start + start + entry.offset, entry.size };
	if (segment->state != SEGMENT_SPILLED)
		return 0;
	return spill_read(start + entry.offset, start + end, bytes);
}

bool cold_store_is_fragmented(struct cold_store_entry entry)
{
	const struct segment *segment = cold_store_segment(entry.segment);

	return segment->state != SEGMENT_FILLING && segment->live < segment->used / 3 * 2;
}

bool cold_store_step(void)
{
	if (cold_store_has(store.spilling, SEGMENT_SPILLING)) {
		if (spill_is_writing())
			return true;
		cold_store_finish_spilling();
	}
	if (!spill_is_willing())
		return false;
	while (store.first_full < store.count && !cold_store_has(store.first_full, SEGMENT_FULL))
		store.first_full++;
	if (store.first_full == store.count)
		return false;
	store.spilling = store.first_full;
	cold_store_segment(store.spilling)->state = SEGMENT_SPILLING;
	spill_start_write(store.spilling * (uint64_t)spill_segment_size(),
			  cold_store_memory(store.spilling));
	return true;
}

void cold_store_close(void)
{
	if (cold_store_has(store.spilling, SEGMENT_SPILLING))
		cold_store_finish_spilling();
	ASSERT(!store.occupied);
	dispose(store.memory);
	dispose(store.table);
	cold_store_reset_in_child();
}

void cold_store_reset_in_child(void)
{
	store = (typeof(store)){ 0 };
}

size_t cold_store_check(void)
{
	size_t occupied = 0, live = 0;

	for (size_t index = 0; index < store.count; index++) {
		const struct segment *segment = cold_store_segment(index);

		REQUIRE(segment->live <= segment->used && segment->used <= spill_segment_size());
		REQUIRE(segment->state == SEGMENT_SPILLING ||
			!segment->live == (segment->state == SEGMENT_FREE));
		REQUIRE(segment->state != SEGMENT_FREE || index >= store.first_free);
		REQUIRE(segment->state != SEGMENT_FULL || index >= store.first_full);
		REQUIRE(segment->state != SEGMENT_FILLING || index == store.filling);
		REQUIRE(segment->state != SEGMENT_SPILLING || index == store.spilling);
		occupied += segment->state != SEGMENT_FREE;
		live += segment->live;
	}
	REQUIRE(occupied == store.occupied);
	spill_check(cold_store_has(store.spilling, SEGMENT_SPILLING));
	return live;
}
