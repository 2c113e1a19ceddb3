/* SPDX-License-Identifier: MIT */
/* The store's segments. Each lies in memory or in a file, at the same offset in either. */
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
	int8_t file; /* while it is spilling or spilled */
	bool is_private;
};

static struct {
	struct span memory;
	struct span table;
	size_t count;	   /* in the table; all later ones are free */
	size_t first_free; /* no earlier segment is free */
	size_t first_full; /* likewise */
	size_t occupied;
	bool is_forking;
	size_t filling[2]; /* by whether it is private; valid while that segment is in that state */
	size_t spilling;   /* likewise */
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
	if (segment->state == SEGMENT_SPILLED) {
		counter_subtract(COUNTER_COLD_FILE_BYTES, segment->used);
		spill_drop(segment->file);
	} else {
		cold_store_return_memory(index);
	}
	*segment = (struct segment){ 0 };
	store.first_free = size_min(store.first_free, index);
	store.occupied--;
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
		spill_drop(segment->file);
		cold_store_note_full(store.spilling);
	} else {
		cold_store_return_memory(store.spilling);
		counter_add(COUNTER_COLD_FILE_BYTES, segment->used);
		segment->state = SEGMENT_SPILLED;
	}
	cold_store_free_if_dead(store.spilling);
}

void cold_store_finish_write(void)
{
	if (cold_store_has(store.spilling, SEGMENT_SPILLING))
		cold_store_finish_spilling();
}

static bool cold_store_begin_segment(bool is_private)
{
	size_t index = store.first_free;

	while (index < store.count && !cold_store_has(index, SEGMENT_FREE))
		index++;
	/* The mapping must not move while the kernel reads it. */
	if ((index + 1) * spill_segment_size() > store.memory.size)
		cold_store_finish_write();
	if (sys_grow(&store.table, (index + 1) * sizeof(struct segment)) ||
	    conceal_grow(&store.memory, (index + 1) * spill_segment_size()) ||
	    (store.is_forking && !cold_store_begin_fork()))
		return false;
	store.count = size_max(store.count, index + 1);
	store.first_free += index == store.first_free;
	store.filling[is_private] = index;
	store.occupied++;
	*cold_store_segment(index) = (struct segment){ SEGMENT_FILLING, .is_private = is_private };
	return true;
}

static bool cold_store_is_filling(bool is_private)
{
	const size_t index = store.filling[is_private];

	return cold_store_has(index, SEGMENT_FILLING) &&
	       cold_store_segment(index)->is_private == is_private;
}

bool cold_store_add(struct span bytes, bool is_private, struct cold_store_entry *entry)
{
	const size_t *const filling = &store.filling[is_private];
	struct segment *segment;

	ASSERT(bytes.size && bytes.size <= 2 * cluster_size());
	if (cold_store_is_filling(is_private) &&
	    cold_store_segment(*filling)->used + bytes.size > spill_segment_size())
		cold_store_note_full(*filling);
	if (!cold_store_is_filling(is_private) && !cold_store_begin_segment(is_private))
		return false;
	segment = cold_store_segment(*filling);
	*entry = (struct cold_store_entry){ (uint32_t)*filling, segment->used,
					    (uint32_t)bytes.size };
	memcpy(cold_store_memory(*filling).start + segment->used, bytes.start, bytes.size);
	segment->used += entry->size;
	segment->live += entry->size;
	counter_add(COUNTER_COLD_STORED_BYTES, bytes.size);
	return true;
}

/* The entry is wiped: the host may yet keep its pages from children, who would get the segment. */
void cold_store_remove(struct cold_store_entry entry)
{
	struct segment *segment = cold_store_segment(entry.segment);

	ASSERT(entry.segment < store.count);
	REQUIRE(segment->live >= entry.size);
	segment->live -= entry.size;
	if (segment->live && !segment->is_private && segment->state != SEGMENT_SPILLED)
		memset(cold_store_memory(entry.segment).start + entry.offset, 0, entry.size);
	cold_store_free_if_dead(entry.segment);
}

bool cold_store_is_private(struct cold_store_entry entry)
{
	return cold_store_segment(entry.segment)->is_private;
}

int cold_store_read(struct cold_store_entry entry, enum cold_store_access access,
		    struct span *bytes)
{
	const struct segment *segment = cold_store_segment(entry.segment);
	const uint64_t start = entry.segment * (uint64_t)spill_segment_size();
	size_t end = entry.offset + entry.size;

	ASSERT(segment->live && entry.offset + entry.size <= segment->used);
	*bytes = (struct span){ store.memory.start + start + entry.offset, entry.size };
	if (segment->state != SEGMENT_SPILLED)
		return 0;
	/* A dead entry in a parent's file may have what the parent has since kept from its children. */
	if (access == COLD_STORE_IN_ORDER &&
	    (segment->live == segment->used || !spill_is_inherited(segment->file)))
		end = segment->used;
	return spill_read(segment->file, start + entry.offset, start + end, bytes);
}

bool cold_store_is_fragmented(struct cold_store_entry entry)
{
	const struct segment *segment = cold_store_segment(entry.segment);

	return (segment->state != SEGMENT_FILLING && segment->live < segment->used / 3 * 2) ||
	       (segment->state == SEGMENT_SPILLED && spill_wants_emptying(segment->file));
}

bool cold_store_step(void)
{
	int file;

	if (cold_store_has(store.spilling, SEGMENT_SPILLING)) {
		if (spill_is_writing())
			return true;
		cold_store_finish_spilling();
	}
	while (store.first_full < store.count && !cold_store_has(store.first_full, SEGMENT_FULL))
		store.first_full++;
	if (store.first_full == store.count ||
	    (file = spill_choose(cold_store_segment(store.first_full)->is_private)) < 0)
		return false;
	store.spilling = store.first_full;
	cold_store_segment(store.spilling)->state = SEGMENT_SPILLING;
	cold_store_segment(store.spilling)->file = (int8_t)file;
	spill_start_write(file, store.spilling * (uint64_t)spill_segment_size(),
			  cold_store_memory(store.spilling));
	return true;
}

static bool cold_store_advise(int advice)
{
	return !store.memory.size ||
	       (!sys_advise(store.table, advice) && !sys_advise(store.memory, advice));
}

bool cold_store_begin_fork(void)
{
	cold_store_finish_write();
	store.is_forking = true;
	return cold_store_advise(MADV_DOFORK);
}

bool cold_store_end_fork(void)
{
	store.is_forking = false;
	return cold_store_advise(MADV_DONTFORK);
}

void cold_store_begin_inheriting(void)
{
	for (size_t index = 0; index < store.count; index++)
		cold_store_segment(index)->live = 0;
}

void cold_store_claim(struct cold_store_entry entry)
{
	cold_store_segment(entry.segment)->live += entry.size;
}

/* A dead segment's memory is discarded along with its dead neighbours'. */
void cold_store_end_inheriting(void)
{
	size_t first_dead = 0;

	store.occupied = store.first_free = 0;
	for (size_t index = 0; index <= store.count; index++) {
		struct segment *segment = cold_store_segment(index);

		if (index < store.count && !segment->live) {
			*segment = (struct segment){ 0 };
			continue;
		}
		if (first_dead < index)
			sys_advise((struct span){ store.memory.start +
							  first_dead * spill_segment_size(),
						  (index - first_dead) * spill_segment_size() },
				   MADV_DONTNEED_LOCKED);
		first_dead = index + 1;
		if (index == store.count)
			break;
		store.occupied++;
		counter_add(segment->state == SEGMENT_SPILLED ? COUNTER_COLD_FILE_BYTES :
								COUNTER_COLD_STORED_BYTES,
			    segment->used);
		if (segment->state == SEGMENT_SPILLED)
			spill_claim(segment->file);
	}
}

void cold_store_close(void)
{
	cold_store_finish_write();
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
		REQUIRE(segment->state != SEGMENT_FILLING ||
			index == store.filling[segment->is_private]);
		REQUIRE(segment->state != SEGMENT_SPILLING || index == store.spilling);
		occupied += segment->state != SEGMENT_FREE;
		live += segment->live;
	}
	REQUIRE(occupied == store.occupied);
	spill_check(cold_store_has(store.spilling, SEGMENT_SPILLING));
	return live;
}
