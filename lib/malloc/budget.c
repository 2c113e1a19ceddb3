// SPDX-License-Identifier: MIT
/* Keeps the total of the caches' room. Threads that race may pass the budget by one step each. */
#include "malloc/budget.h"

#include "malloc/arena.h"
#include "malloc/shrink.h"

/* There is an arena for each thread, until there are two for each CPU. */
#define BUDGET_PER_ARENA (512 * KIB)
#define BUDGET_BASE (3 * MIB)
#define BUDGET_LIVE_SHARE 16

/* Caching a block that is a region saves little time for its size, so it counts this many times. */
#define REGION_WEIGHT 4

static struct {
	_Atomic size_t room;
	_Atomic size_t caches;
} all;

void budget_add_cache(void)
{
	relaxed_add(&all.caches, 1);
}

bool budget_take(struct budget *budget, size_t class, size_t count)
{
	const size_t more =
		count * class_size(class) * (class < CLASS_SLAB_END ? 1 : REGION_WEIGHT);
	const size_t whole = BUDGET_BASE + arenas_count() * BUDGET_PER_ARENA +
			     shrink_live_bytes() / BUDGET_LIVE_SHARE;

	if (relaxed_load(&all.room) + more > whole &&
	    (budget->room + more) * relaxed_load(&all.caches) > whole)
		return false;
	relaxed_add(&all.room, more);
	budget->room += more;
	return true;
}

void budget_give_back(struct budget *budget)
{
	relaxed_sub(&all.room, budget->room);
	budget->room = 0;
}
