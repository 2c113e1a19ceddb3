/* SPDX-License-Identifier: MIT */
/* Tables of global or weak references. Each visit moves released entries to the free list. */
#include "refs/globals.h"

#include "base/message.h"

static void ref_globals_ignore(UNUSED fallow_value *slot, UNUSED void *data)
{
}

bool ref_globals_refill(struct ref_globals *globals)
{
	struct ref_segment *segment = ref_segment_create((uintptr_t)globals, globals->last);

	ASSERT(!globals->free);
	if (!segment) {
		ref_globals_visit(globals, REF_EXTENT_ALL, ref_globals_ignore, NULL);
		return globals->free;
	}
	if (!globals->first)
		globals->first = segment;
	globals->last = segment;
	for (size_t i = REF_SEGMENT_ENTRIES; i--;)
		ref_globals_put(globals, &segment->entries[i]);
	return true;
}

void ref_globals_release(const struct ref_globals *globals, struct fallow_ref ref)
{
	struct fallow_ref_entry *entry = ref_entry(ref);
	uintptr_t check = ref.word ^ (uintptr_t)globals;

	/* Pairs with the acquire in ref_globals_visit_segment(), after which the entry is reused. */
	if (!__atomic_compare_exchange_n(&entry->check, &check, REF_RELEASED, false,
					 __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		ref_abort(ref, (uintptr_t)globals);
	ref_globals_note_write(entry);
}

void ref_globals_visit_segment(struct ref_globals *globals, struct ref_segment *segment,
			       enum ref_extent extent, ref_visit *visit, void *data)
{
	if (extent != REF_EXTENT_ALL)
		segment->written &= (uint8_t)~extent;
	for (size_t i = 0; i < REF_SEGMENT_ENTRIES; i++) {
		struct fallow_ref_entry *entry = &segment->entries[i];
		uintptr_t check = __atomic_load_n(&entry->check, __ATOMIC_ACQUIRE);

		if (check >= REF_VACANCY_COUNT)
			visit(&entry->value, data);
		else if (check == REF_RELEASED)
			ref_globals_put(globals, entry);
	}
}

void ref_globals_visit(struct ref_globals *globals, enum ref_extent extent, ref_visit *visit,
		       void *data)
{
	for (struct ref_segment *segment = globals->first; segment; segment = segment->next) {
		if (extent == REF_EXTENT_ALL || (relaxed_load(&segment->written) & extent))
			ref_globals_visit_segment(globals, segment, extent, visit, data);
	}
}

void ref_globals_destroy(struct ref_globals *globals)
{
	ref_segments_destroy(globals->first);
	*globals = (struct ref_globals){ 0 };
}
