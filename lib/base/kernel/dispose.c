/* SPDX-License-Identifier: MIT */
/* Remembers what could not be unmapped, with no lock: any thread may come here, the keeper too. */
#include "base/kernel/dispose.h"

#include "base/kernel/sys.h"
#include "base/threads/fork.h"

#define LEFTOVERS_MAX 32

enum leftover_state {
	LEFTOVER_NONE,
	LEFTOVER_BUSY,
	LEFTOVER_WAITING
};

static struct leftover {
	_Atomic(enum leftover_state) state;
	/* A child may not have inherited it, and may have something else there. */
	unsigned int forks;
	struct span mapping;
} leftovers[LEFTOVERS_MAX];

static bool leftover_take(struct leftover *leftover, enum leftover_state state)
{
	return relaxed_load(&leftover->state) == state &&
	       atomic_compare_exchange_strong(&leftover->state, &state, LEFTOVER_BUSY);
}

static void dispose_of_leftovers(void)
{
	for (struct leftover *each = leftovers; each < leftovers + LEFTOVERS_MAX; each++) {
		if (!leftover_take(each, LEFTOVER_WAITING))
			continue;
		fork_notice();
		if (each->forks == fork_generation() && sys_unmap(each->mapping))
			each->state = LEFTOVER_WAITING;
		else
			each->state = LEFTOVER_NONE;
	}
}

void dispose(struct span mapping)
{
	if (!mapping.size)
		return;
	if (!sys_unmap(mapping)) {
		dispose_of_leftovers();
		return;
	}
	sys_advise(mapping, MADV_DONTNEED);
	if (fork_arm())
		return;
	for (struct leftover *each = leftovers; each < leftovers + LEFTOVERS_MAX; each++) {
		if (leftover_take(each, LEFTOVER_NONE)) {
			each->forks = fork_generation();
			each->mapping = mapping;
			each->state = LEFTOVER_WAITING;
			return;
		}
	}
}
