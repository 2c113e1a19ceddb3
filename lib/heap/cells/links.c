/* SPDX-License-Identifier: MIT */
/* Weak links, in tables from each link to its target. */
#include "heap/cells/links.h"

#include <errno.h>

#include "heap/cells/aging.h"
#include "heap/cells/cell.h"

static struct aging links[LINK_REACHES];

/* A table's value is never 0, and a target may be NULL. */
static uintptr_t links_hide(uintptr_t target)
{
	return ~target;
}

int fallow_cells_link(enum link_reach reach, void **link, const void *target)
{
	struct table_entry *entry;
	int result = -ENOMEM;

	fallow_cells_lock();
	entry = aging_add(&links[reach], (uintptr_t)link);
	if (entry) {
		result = entry->value ? -EEXIST : 0;
		entry->value = links_hide((uintptr_t)target);
	}
	fallow_cells_unlock();
	return result;
}

static bool links_has(const struct aging *table, void **link)
{
	return table_find(&table->young, (uintptr_t)link) ||
	       table_find(&table->old, (uintptr_t)link);
}

static int links_move(struct aging *table, void **from, void **to)
{
	uintptr_t target;

	if (!links_has(table, from))
		return -ENOENT;
	if (links_has(table, to))
		return from == to ? 0 : -EEXIST;
	if (!table_add(&table->young, (uintptr_t)to))
		return -ENOMEM;
	target = aging_take(table, (uintptr_t)from);
	table_find(&table->young, (uintptr_t)to)->value = target;
	return 0;
}

int fallow_cells_move_link(enum link_reach reach, void **from, void **to)
{
	int result;

	fallow_cells_lock();
	result = links_move(&links[reach], from, to);
	fallow_cells_unlock();
	return result;
}

int fallow_cells_unlink(enum link_reach reach, void **link)
{
	uintptr_t target;

	fallow_cells_lock();
	target = aging_take(&links[reach], (uintptr_t)link);
	fallow_cells_unlock();
	return target ? 0 : -ENOENT;
}

/* A target that the program has freed is dead too. */
static bool links_clear_one(struct table_entry *entry, void *unused)
{
	const enum cell_state target = cell_state((void *)links_hide(entry->value));

	(void)unused;
	if (target == CELL_MARKED || target == CELL_ELSEWHERE)
		return true;
	if (cell_state((void *)entry->key) != CELL_FREE)
		*(void **)entry->key = NULL;
	return false;
}

void links_clear(enum link_reach reach, enum fallow_collection kind)
{
	aging_filter(&links[reach], kind, links_clear_one, NULL);
}

static bool links_is_held(struct table_entry *entry, void *unused)
{
	const enum cell_state holder = cell_state((void *)entry->key);

	(void)unused;
	return holder == CELL_MARKED || holder == CELL_ELSEWHERE;
}

void links_forget_dead(enum fallow_collection kind)
{
	for (enum link_reach reach = 0; reach < LINK_REACHES; reach++) {
		aging_filter(&links[reach], kind, links_is_held, NULL);
		aging_promote(&links[reach]);
	}
}
