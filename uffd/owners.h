/* SPDX-License-Identifier: MIT */
/*
 * The table of range owners: where the pager may yet supply zeros or unregister, and which service
 * answers a range's faults. The kernel lets one userfaultfd fill another's range, and before Linux
 * 6.17 unregister it too. So the cold service, which takes pages away, registers through here. Its
 * own ranges are in lib/cold/range.h, since it may wait for no lock.
 */
#ifndef FALLOW_UFFD_OWNERS_H
#define FALLOW_UFFD_OWNERS_H

#include "base/threads/atomic.h"
#include "numa/target.h"
#include "uffd/uffd.h"

struct fault_service;

enum owner {
	OWNER_NONE,
	OWNER_PENDING, /* the entry is being written */
	OWNER_PAGER,   /* for the moment of one supply, which may overlap other entries */
	OWNER_ZEROS,
	OWNER_LAZY,
};

/* It never moves, and may be read without a lock. */
struct owned_range {
	_Atomic(enum owner) owner;
	char *_Atomic start;
	_Atomic size_t size;
	struct fault_service *_Atomic faults; /* NULL for OWNER_PAGER */
	const struct target *target;
};

/* NULL if the table is full. It waits for a lock, except for OWNER_LAZY. */
struct owned_range *owners_add(enum owner owner, struct span span, struct fault_service *faults);
void owners_remove(struct owned_range *range);

static inline struct span owners_span(const struct owned_range *range)
{
	return (struct span){ range->start, range->size };
}

/* The next of @owner's entries after @range, or the first if that is NULL. */
struct owned_range *owners_next(enum owner owner, struct owned_range *range);

/* The body may remove the entry. */
#define owners_for_each(range, owner) \
	for (struct owned_range *range = NULL; ((range) = owners_next(owner, range));)

/* As uffd_register(), but -EAGAIN if any of @span has an owner. It waits for no lock. */
int owners_register_if_free(const struct uffd *uffd, struct span span);

/*
 * Unregistering a single page splits its unit's mapping, which must not happen while the unit is
 * being remapped. Both sides take this first. Neither waits, and false means that it is taken.
 */
bool owners_try_lock_mappings(void);
void owners_unlock_mappings(void);

/* Keeps only the entries of OWNER_LAZY. */
void owners_reset_in_child(void);

/* Returns how many entries are in use. Nothing may change the table meanwhile. */
size_t owners_check(void);

#endif
