/* SPDX-License-Identifier: MIT */
/* Remembers what could not be unmapped. It takes no lock, since the cold service calls it too. */
#include "base/kernel/dispose.h"

#include "base/kernel/sys.h"
#include "base/threads/fork.h"

#define DEFERRED_MAX 32

enum deferred_state {
	DEFERRED_NONE,
	DEFERRED_BUSY,
	DEFERRED_WAITING
};

static struct deferred_unmap {
	_Atomic(enum deferred_state) state;
	/* fork_generation(): in a child the addresses may hold something else. */
	unsigned int forks;
	struct span mapping;
} deferred[DEFERRED_MAX];

static bool dispose_take_slot(struct deferred_unmap *slot, enum deferred_state state)
{
	return relaxed_load(&slot->state) == state &&
	       atomic_compare_exchange_strong(&slot->state, &state, DEFERRED_BUSY);
}

static void dispose_retry(void)
{
	for (struct deferred_unmap *each = deferred; each < deferred + DEFERRED_MAX; each++) {
		if (!dispose_take_slot(each, DEFERRED_WAITING))
			continue;
		fork_notice();
		if (each->forks == fork_generation() && sys_unmap(each->mapping))
			each->state = DEFERRED_WAITING;
		else
			each->state = DEFERRED_NONE;
	}
}

void dispose(struct span mapping)
{
	if (!mapping.size)
		return;
	if (!sys_unmap(mapping)) {
		dispose_retry();
		return;
	}
	sys_advise(mapping, MADV_DONTNEED);
	if (fork_arm())
		return;
	for (struct deferred_unmap *each = deferred; each < deferred + DEFERRED_MAX; each++) {
		if (dispose_take_slot(each, DEFERRED_NONE)) {
			each->forks = fork_generation();
			each->mapping = mapping;
			each->state = DEFERRED_WAITING;
			return;
		}
	}
}
