/* SPDX-License-Identifier: MIT */
/*
 * How much room thread caches may have, in bytes of blocks. Each may have an equal share of the process's
 * budget, and more for as long as all of them together are within it.
 */
#ifndef FALLOW_MALLOC_BUDGET_H
#define FALLOW_MALLOC_BUDGET_H

#include <stdbool.h>
#include <stddef.h>

/* One cache's part, under that cache's lock. */
struct budget {
	size_t room;
};

void budget_add_cache(void);

/* Whether the cache may have room for @count more blocks of @class. */
bool budget_take(struct budget *budget, size_t class, size_t count);
void budget_give_back(struct budget *budget);

#endif
