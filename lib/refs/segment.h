/* SPDX-License-Identifier: MIT */
/* Segments: the aligned arrays of entries that every table of references is made of. */
#ifndef FALLOW_REFS_SEGMENT_H
#define FALLOW_REFS_SEGMENT_H

#include <fallow/refs.h>

#include "base/compiler.h"
#include "base/threads/atomic.h"

#define REF_SEGMENT_SIZE (4 * KIB)
#define REF_SEGMENT_ENTRIES 253

/* The values of an entry's @check while it is not in use. Free lists are linked through @value. */
enum ref_vacancy {
	REF_OUT_OF_SCOPE,
	REF_DELETED,  /* the inline fallow_ref_delete() hard-codes this value */
	REF_RELEASED, /* by another thread, and not yet on a free list */
	REF_VACANCY_COUNT,
};

struct ref_segment {
	uintptr_t key; /* the address of its table */
	struct ref_segment *next;
	struct ref_segment *previous;
	size_t first_index;
	_Atomic uint8_t written; /* a set of enum ref_extent */
	_Alignas(16) struct fallow_ref_entry entries[REF_SEGMENT_ENTRIES];
};

_Static_assert(sizeof(struct ref_segment) == REF_SEGMENT_SIZE, "masking finds an entry's segment");

/* Called on the value of each entry in use. */
typedef void ref_visit(fallow_value *slot, void *data);

static inline struct fallow_ref_entry *ref_entry(struct fallow_ref ref)
{
	return (struct fallow_ref_entry *)(ref.word & FALLOW_REF_ENTRY_MASK);
}

static inline struct ref_segment *ref_segment_of(const struct fallow_ref_entry *entry)
{
	return (struct ref_segment *)align_down((uintptr_t)entry, REF_SEGMENT_SIZE);
}

/* Any thread may release an entry, even during a collection. */
static inline uintptr_t ref_check(const struct fallow_ref_entry *entry)
{
	return __atomic_load_n(&entry->check, __ATOMIC_RELAXED);
}

static inline bool ref_is_valid(struct fallow_ref ref, uintptr_t key)
{
	return ref_entry(ref) && ref_check(ref_entry(ref)) == (ref.word ^ key);
}

/* Adds a segment after @previous, which may be NULL. Fails at FALLOW_REFS_MAX or without memory. */
struct ref_segment *ref_segment_create(uintptr_t key, struct ref_segment *previous);

/* Frees @segment and all that follow it. */
void ref_segments_destroy(struct ref_segment *segment);

/* Whether no segment may follow @last. */
bool ref_segments_are_at_limit(const struct ref_segment *last);

const char *ref_kind_name(enum fallow_ref_kind kind);

/* Says what is wrong with a reference that is not valid for the table @key. */
COLD _Noreturn void ref_abort(struct fallow_ref ref, uintptr_t key);

#endif
