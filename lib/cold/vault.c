/* SPDX-License-Identifier: MIT */
/* A segment has the same place in the vault's mapping and in the file, and is in one of them. */
#include "cold/vault.h"

#include <string.h>

#include "base/counters.h"
#include "base/kernel/dispose.h"
#include "base/kernel/sys.h"
#include "cold/pageset.h"
#include "cold/secrecy.h"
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
	size_t first_free; /* no earlier one is */
	size_t first_full; /* likewise */
	size_t occupied;
	size_t filling;	 /* if that is its state */
	size_t spilling; /* likewise */
} vault;

static struct segment *vault_segment(size_t index)
{
	return (struct segment *)(void *)vault.table.start + index;
}

static bool vault_has(size_t index, enum segment_state state)
{
	return index < vault.count && vault_segment(index)->state == state;
}

static struct span vault_memory(size_t index)
{
	return (struct span){ vault.memory.start + index * spill_segment_size(),
			      align_up(vault_segment(index)->used, geometry_page()) };
}

static void vault_return_memory(size_t index)
{
	sys_advise(vault_memory(index), MADV_DONTNEED_LOCKED);
	counter_subtract(COUNTER_COLD_STORED_BYTES, vault_segment(index)->used);
}

static void vault_free_if_dead(size_t index)
{
	struct segment *segment = vault_segment(index);

	if (segment->live || segment->state == SEGMENT_SPILLING)
		return;
	if (segment->state == SEGMENT_SPILLED)
		counter_subtract(COUNTER_COLD_FILE_BYTES, segment->used);
	else
		vault_return_memory(index);
	*segment = (struct segment){ 0 };
	vault.first_free = size_min(vault.first_free, index);
	if (!--vault.occupied)
		spill_empty();
}

static void vault_note_full(size_t index)
{
	vault_segment(index)->state = SEGMENT_FULL;
	vault.first_full = size_min(vault.first_full, index);
}

static void vault_finish_spilling(void)
{
	struct segment *segment = vault_segment(vault.spilling);

	if (spill_finish_write()) {
		vault_note_full(vault.spilling);
	} else {
		vault_return_memory(vault.spilling);
		counter_add(COUNTER_COLD_FILE_BYTES, segment->used);
		segment->state = SEGMENT_SPILLED;
	}
	vault_free_if_dead(vault.spilling);
}

static bool vault_begin_segment(void)
{
	size_t index = vault.first_free;

	while (index < vault.count && !vault_has(index, SEGMENT_FREE))
		index++;
	/* The mapping must not move while the kernel reads it. */
	if ((index + 1) * spill_segment_size() > vault.memory.size &&
	    vault_has(vault.spilling, SEGMENT_SPILLING))
		vault_finish_spilling();
	if (sys_grow(&vault.table, (index + 1) * sizeof(struct segment)) ||
	    secrecy_grow(&vault.memory, (index + 1) * spill_segment_size()))
		return false;
	vault.count = size_max(vault.count, index + 1);
	vault.first_free += index == vault.first_free;
	vault.filling = index;
	vault.occupied++;
	vault_segment(index)->state = SEGMENT_FILLING;
	return true;
}

bool vault_add(struct span bytes, struct deposit *deposit)
{
	struct segment *segment;

	if (vault_has(vault.filling, SEGMENT_FILLING) &&
	    vault_segment(vault.filling)->used + bytes.size > spill_segment_size())
		vault_note_full(vault.filling);
	if (!vault_has(vault.filling, SEGMENT_FILLING) && !vault_begin_segment())
		return false;
	segment = vault_segment(vault.filling);
	*deposit = (struct deposit){ (uint32_t)vault.filling, segment->used, (uint32_t)bytes.size };
	memcpy(vault_memory(vault.filling).start + segment->used, bytes.start, bytes.size);
	segment->used += deposit->size;
	segment->live += deposit->size;
	counter_add(COUNTER_COLD_STORED_BYTES, bytes.size);
	return true;
}

void vault_remove(struct deposit deposit)
{
	vault_segment(deposit.segment)->live -= deposit.size;
	vault_free_if_dead(deposit.segment);
}

int vault_read(struct deposit deposit, enum vault_access access, struct span *bytes)
{
	const struct segment *segment = vault_segment(deposit.segment);
	const uint64_t start = deposit.segment * (uint64_t)spill_segment_size();
	const size_t end = access == VAULT_IN_ORDER ? segment->used : deposit.offset + deposit.size;

	*bytes = (struct span){ vault.memory.start + start + deposit.offset, deposit.size };
	if (segment->state != SEGMENT_SPILLED)
		return 0;
	return spill_read(start + deposit.offset, start + end, bytes);
}

bool vault_is_stranded(struct deposit deposit)
{
	const struct segment *segment = vault_segment(deposit.segment);

	return segment->state != SEGMENT_FILLING && segment->live < segment->used / 3 * 2;
}

bool vault_step(void)
{
	if (vault_has(vault.spilling, SEGMENT_SPILLING)) {
		if (spill_is_writing())
			return true;
		vault_finish_spilling();
	}
	if (!spill_is_willing())
		return false;
	while (vault.first_full < vault.count && !vault_has(vault.first_full, SEGMENT_FULL))
		vault.first_full++;
	if (vault.first_full == vault.count)
		return false;
	vault.spilling = vault.first_full;
	vault_segment(vault.spilling)->state = SEGMENT_SPILLING;
	spill_start_write(vault.spilling * (uint64_t)spill_segment_size(),
			  vault_memory(vault.spilling));
	return true;
}

void vault_close(void)
{
	if (vault_has(vault.spilling, SEGMENT_SPILLING))
		vault_finish_spilling();
	dispose(vault.memory);
	dispose(vault.table);
	vault_reset_in_child();
}

void vault_reset_in_child(void)
{
	vault = (typeof(vault)){ 0 };
}
