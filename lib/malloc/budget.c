// SPDX-License-Identifier: MIT
/* Keeps the total of the caches' room. Threads that race may pass the budget by one step each. */
#include "malloc/budget.h"

#include "malloc/arena.h"

/* There is an arena for each thread, until there are two for each CPU. */
#define BUDGET_PER_ARENA (2 * MIB)
#define BUDGET_MIN (16 * MIB)

static struct {
	_Atomic size_t room;
	_Atomic size_t caches;
} all;

void budget_add_cache(void)
{
	relaxed_add(&all.caches, 1);
}

bool budget_take(struct budget *budget, size_t more)
{
	const size_t whole = size_max(arenas_count() * BUDGET_PER_ARENA, BUDGET_MIN);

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
