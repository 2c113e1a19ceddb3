/* SPDX-License-Identifier: MIT */
/* The aligned blocks of entries that every table of references is made of. */
#ifndef FALLOW_REFS_CHUNK_H
#define FALLOW_REFS_CHUNK_H

#include <fallow/refs.h>

#include "base/compiler.h"
#include "base/threads/atomic.h"

#define REF_CHUNK_SIZE (4 * KIB)
#define REF_CHUNK_ENTRIES 253

/* What an entry's check is when no reference stands for it. A free list runs through the values. */
enum ref_vacancy {
	REF_OUT_OF_SCOPE,
	REF_DELETED,  /* fallow_ref_delete() has this as a number */
	REF_RELEASED, /* by another thread, and not yet on a free list */
	REF_VACANCY_COUNT,
};

struct ref_chunk {
	uintptr_t key; /* the address of its table */
	struct ref_chunk *next;
	struct ref_chunk *previous;
	size_t first_index;
	_Atomic bool written; /* since the last collection */
	_Alignas(16) struct fallow_ref_entry entries[REF_CHUNK_ENTRIES];
};

_Static_assert(sizeof(struct ref_chunk) == REF_CHUNK_SIZE, "an entry finds its chunk by masking");

/* Called on the value of each entry in use. */
typedef void ref_visit(fallow_value *slot, void *data);

static inline struct fallow_ref_entry *ref_entry(struct fallow_ref ref)
{
	return (struct fallow_ref_entry *)(ref.word & FALLOW_REF_ENTRY_MASK);
}

static inline struct ref_chunk *ref_chunk_of(const struct fallow_ref_entry *entry)
{
	return (struct ref_chunk *)align_down((uintptr_t)entry, REF_CHUNK_SIZE);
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

/* The chunk after @previous, which may be NULL. NULL at FALLOW_REFS_MAX or without memory. */
struct ref_chunk *ref_chunk_create(uintptr_t key, struct ref_chunk *previous);

/* Frees @chunk and all that follow it. */
void ref_chunks_destroy(struct ref_chunk *chunk);

/* Whether no chunk may follow @last. */
bool ref_chunks_are_at_limit(const struct ref_chunk *last);

const char *ref_kind_name(enum fallow_ref_kind kind);

/* Says what is wrong with a reference that is not valid for the table @key. */
COLD _Noreturn void ref_abort(struct fallow_ref ref, uintptr_t key);

#endif
