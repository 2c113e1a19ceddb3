/* SPDX-License-Identifier: MIT */
/* Weak links, each known by its own address. */
#include "heap/cells/links.h"

#include <errno.h>

#include "heap/cells/burden.h"
#include "heap/cells/roster.h"

struct link {
	struct roster_entry entry;
	uintptr_t hidden_target;
};

static struct roster links[LINK_REACHES] = { ROSTER_OF(struct link), ROSTER_OF(struct link) };

static struct link *links_of(struct roster_entry *entry)
{
	return container_of(entry, struct link, entry);
}

static int links_add(struct roster *roster, void **link, const void *target)
{
	struct roster_entry *old;

	if (!roster_reserve(roster))
		return -ENOMEM;
	old = roster_find(roster, link);
	if (old)
		old->is_in_use = false;
	else
		burden_count(BURDEN_LINKS, 1);
	links_of(roster_add(roster, link))->hidden_target = ~(uintptr_t)target;
	return old ? -EEXIST : 0;
}

int fallow_cells_link(enum link_reach reach, void **link, const void *target)
{
	int result;

	fallow_cells_lock();
	result = links_add(&links[reach], link, target);
	fallow_cells_unlock();
	return result;
}

static int links_move(struct roster *roster, void **from, void **to)
{
	struct roster_entry *old;

	if (!roster_find(roster, from))
		return -ENOENT;
	if (roster_find(roster, to))
		return from == to ? 0 : -EEXIST;
	if (!roster_reserve(roster))
		return -ENOMEM;
	old = roster_find(roster, from);
	old->is_in_use = false;
	links_of(roster_add(roster, to))->hidden_target = links_of(old)->hidden_target;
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
	struct roster_entry *entry;

	fallow_cells_lock();
	entry = roster_find(&links[reach], link);
	if (entry) {
		entry->is_in_use = false;
		burden_count(BURDEN_LINKS, -1);
	}
	fallow_cells_unlock();
	return entry ? 0 : -ENOENT;
}

/* What the program has freed is dead too. */
static bool links_is_dead(const void *address)
{
	const enum cell_state state = cell_state(address);

	return state == CELL_FREE || state == CELL_WHITE;
}

void links_clear(enum link_reach reach, enum fallow_collection kind)
{
	roster_for_each(entry, &links[reach], kind) {
		if (!links_is_dead((void *)~links_of(entry)->hidden_target))
			continue;
		if (cell_state(roster_key(entry)) != CELL_FREE)
			*(void **)roster_key(entry) = NULL;
		entry->is_in_use = false;
	}
}

void links_forget_dead(enum fallow_collection kind)
{
	for (enum link_reach reach = 0; reach < LINK_REACHES; reach++) {
		roster_for_each(entry, &links[reach], kind)
			entry->is_in_use = !links_is_dead(roster_key(entry));
		roster_promote(&links[reach], kind);
	}
}
