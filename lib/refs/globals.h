/* SPDX-License-Identifier: MIT */
/* Tables of global or weak references. All zeros is an empty one. */
#ifndef FALLOW_REFS_GLOBALS_H
#define FALLOW_REFS_GLOBALS_H

#include "refs/segment.h"

struct ref_globals {
	struct fallow_ref_entry *free;
	struct ref_segment *first;
	struct ref_segment *last;
};

/* Which segments to visit: all, or only those written since the last visit of the same extent. */
enum ref_extent {
	REF_EXTENT_ALL,
	REF_EXTENT_WRITTEN = 1,		   /* for the table's own heap */
	REF_EXTENT_WRITTEN_FOR_SHARED = 2, /* for that heap's shared one */
	REF_EXTENT_DOUBTFUL =
		4, /* for the end of concurrent marking, in a table of weak references */
};

#define REF_EXTENTS_WRITTEN (REF_EXTENT_WRITTEN | REF_EXTENT_WRITTEN_FOR_SHARED)

bool ref_globals_refill(struct ref_globals *globals);

/* Has the next young collection look at an entry. */
static inline void ref_globals_note_write(const struct fallow_ref_entry *entry)
{
	relaxed_store(&ref_segment_of(entry)->written, REF_EXTENTS_WRITTEN | REF_EXTENT_DOUBTFUL);
}

/* For a visit: keeps the segment of an entry's @slot in REF_EXTENT_DOUBTFUL. */
static inline void ref_globals_doubt(const fallow_value *slot)
{
	ref_segment_of(container_of(slot, struct fallow_ref_entry, value))->written |=
		REF_EXTENT_DOUBTFUL;
}

/* NULL if the table cannot grow. */
static inline struct fallow_ref_entry *ref_globals_take(struct ref_globals *globals)
{
	struct fallow_ref_entry *entry;

	if (unlikely(!globals->free) && !ref_globals_refill(globals))
		return NULL;
	entry = globals->free;
	globals->free = (struct fallow_ref_entry *)entry->value;
	ref_globals_note_write(entry);
	return entry;
}

static inline void ref_globals_put(struct ref_globals *globals, struct fallow_ref_entry *entry)
{
	entry->check = REF_DELETED;
	entry->value = (fallow_value)globals->free;
	globals->free = entry;
}

/* Unlike the rest, any thread may call this at any time. */
void ref_globals_release(const struct ref_globals *globals, struct fallow_ref ref);

void ref_globals_visit(struct ref_globals *globals, enum ref_extent extent, ref_visit *visit,
		       void *data);

/* Visits one segment, which then counts as not written for @extent. */
void ref_globals_visit_segment(struct ref_globals *globals, struct ref_segment *segment,
			       enum ref_extent extent, ref_visit *visit, void *data);

void ref_globals_destroy(struct ref_globals *globals);

#endif
