/* SPDX-License-Identifier: MIT */
/* The table of claims. Only the pager's threads wait for its lock. */
#include "uffd/claim.h"

#include <errno.h>

#include "base/threads/lock.h"

#define CLAIMS_MAX 4096

static struct {
	struct lock lock;
	size_t count;
	struct span spans[CLAIMS_MAX];
} claims;

/* Not a lock, since a forking thread passes for the holder of all of those. */
static _Atomic bool mappings_are_claimed;

int claim_make(struct span span)
{
	int result = -ENOSPC;

	lock_acquire(&claims.lock);
	if (claims.count < CLAIMS_MAX) {
		claims.spans[claims.count++] = span;
		result = 0;
	}
	lock_release(&claims.lock);
	return result;
}

void claim_drop(struct span span)
{
	lock_acquire(&claims.lock);
	for (size_t i = 0; i < claims.count; i++) {
		if (claims.spans[i].start == span.start && claims.spans[i].size == span.size) {
			claims.spans[i] = claims.spans[--claims.count];
			break;
		}
	}
	lock_release(&claims.lock);
}

int claim_register_if_free(const struct uffd *uffd, struct span span)
{
	bool is_free = true;
	int result;

	if (!lock_try(&claims.lock))
		return -EAGAIN;
	for (size_t i = 0; i < claims.count; i++)
		is_free &= !span_overlaps(claims.spans[i], span);
	result = is_free ? uffd_register(uffd, span) : -EAGAIN;
	lock_release(&claims.lock);
	return result;
}

bool claim_mappings(void)
{
	return !atomic_exchange(&mappings_are_claimed, true);
}

void claim_drop_mappings(void)
{
	mappings_are_claimed = false;
}

void claims_reset_in_child(void)
{
	if (mappings_are_claimed)
		claim_drop_mappings();
	if (lock_break(&claims.lock) || claims.count)
		claims.count = 0;
}
