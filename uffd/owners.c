// SPDX-License-Identifier: MIT
/*
 * The table of range owners. A thread that answers faults waits for its lock, so the host's threads,
 * which may fault at any time, never take that lock. They add and remove lazy ranges without it.
 */
#include "uffd/owners.h"

#include <errno.h>

#include "base/threads/lock.h"

#define OWNERS_MAX 4096

/* Keeps the pager's new entries out from between a search and the registration that follows it. */
static struct lock owners_lock = LOCK_INITIALIZER(RANK_RANGE_OWNERS);
static struct owned_range table[OWNERS_MAX];
static _Atomic uint64_t used; /* no later entry has ever had an owner */

/* Not a struct lock, since a forking thread passes for the holder of all of those. */
static _Atomic bool mappings_are_locked;

static struct owned_range *owners_insert(enum owner owner, struct span span,
					 struct fault_service *faults)
{
	for (size_t i = 0; i < OWNERS_MAX; i++) {
		struct owned_range *range = &table[i];
		enum owner none = OWNER_NONE;

		if (range->owner ||
		    !atomic_compare_exchange_strong(&range->owner, &none, OWNER_PENDING))
			continue;
		relaxed_raise(&used, i + 1);
		range->start = span.start;
		range->size = span.size;
		range->faults = faults;
		range->owner = owner;
		return range;
	}
	return NULL;
}

struct owned_range *owners_add(enum owner owner, struct span span, struct fault_service *faults)
{
	struct owned_range *range;

	ASSERT(owner > OWNER_PENDING && span.size);
	if (owner == OWNER_LAZY)
		return owners_insert(owner, span, faults);
	lock_acquire(&owners_lock);
	range = owners_insert(owner, span, faults);
	lock_release(&owners_lock);
	return range;
}

void owners_remove(struct owned_range *range)
{
	ASSERT(range->owner > OWNER_PENDING);
	range->owner = OWNER_NONE;
}

struct owned_range *owners_next(enum owner owner, struct owned_range *range)
{
	for (range = range ? range + 1 : table; range < table + used; range++) {
		if (range->owner == owner)
			return range;
	}
	return NULL;
}

int owners_register_if_free(const struct uffd *uffd, struct span span)
{
	bool is_free = true;
	int result;

	if (!lock_try(&owners_lock))
		return -EAGAIN;
	for (const struct owned_range *range = table; range < table + used; range++)
		is_free &=
			range->owner <= OWNER_PENDING || !span_overlaps(owners_span(range), span);
	result = is_free ? uffd_register(uffd, span) : -EAGAIN;
	lock_release(&owners_lock);
	return result;
}

bool owners_try_lock_mappings(void)
{
	return !atomic_exchange(&mappings_are_locked, true);
}

void owners_unlock_mappings(void)
{
	mappings_are_locked = false;
}

void owners_reset_in_child(void)
{
	if (mappings_are_locked)
		owners_unlock_mappings();
	lock_break(&owners_lock);
	for (struct owned_range *range = table; range < table + used; range++) {
		if (range->owner == OWNER_PAGER || range->owner == OWNER_ZEROS)
			owners_remove(range);
	}
}

size_t owners_check(void)
{
	size_t count = 0;

	for (const struct owned_range *range = table; range < table + used; range++) {
		if (range->owner <= OWNER_PENDING)
			continue;
		count++;
		REQUIRE(range->size && !range->faults == (range->owner == OWNER_PAGER));
		for (const struct owned_range *other = table; other < range; other++)
			REQUIRE(other->owner <= OWNER_PAGER || other->faults != range->faults ||
				!span_overlaps(owners_span(other), owners_span(range)));
	}
	return count;
}
