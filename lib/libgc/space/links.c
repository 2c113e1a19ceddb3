/* SPDX-License-Identifier: MIT */
/* Weak links, each known by its own address. */
#include "libgc/space/links.h"

#include <errno.h>

#include "libgc/space/debt.h"
#include "libgc/space/weak_table.h"

struct link {
	struct weak_table_entry entry;
	uintptr_t hidden_target;
};

static struct weak_table links[LINK_KINDS] = { { .record_size = sizeof(struct link) },
					       { .record_size = sizeof(struct link) } };

static struct link *links_of(struct weak_table_entry *entry)
{
	return container_of(entry, struct link, entry);
}

int fallow_cells_link(enum link_kind which, void **link, const void *target)
{
	struct weak_table *table = &links[which];
	int result = -ENOMEM;

	fallow_cells_lock();
	if (weak_table_reserve(table)) {
		struct weak_table_entry *old = weak_table_find(table, link);

		if (old)
			old->is_in_use = false;
		else
			debt_count(DEBT_LINKS, 1);
		links_of(weak_table_add(table, link))->hidden_target = ~(uintptr_t)target;
		result = old ? -EEXIST : 0;
	}
	fallow_cells_unlock();
	return result;
}

int fallow_cells_move_link(enum link_kind which, void **from, void **to)
{
	struct weak_table *table = &links[which];
	int result = 0;

	fallow_cells_lock();
	if (!weak_table_find(table, from)) {
		result = -ENOENT;
	} else if (weak_table_find(table, to)) {
		result = from == to ? 0 : -EEXIST;
	} else if (!weak_table_reserve(table)) {
		result = -ENOMEM;
	} else {
		struct weak_table_entry *old = weak_table_find(table, from);

		old->is_in_use = false;
		links_of(weak_table_add(table, to))->hidden_target = links_of(old)->hidden_target;
	}
	fallow_cells_unlock();
	return result;
}

int fallow_cells_unlink(enum link_kind which, void **link)
{
	struct weak_table_entry *entry;

	fallow_cells_lock();
	entry = weak_table_find(&links[which], link);
	if (entry) {
		entry->is_in_use = false;
		debt_count(DEBT_LINKS, -1);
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

void links_clear(enum link_kind which, enum fallow_collection kind)
{
	weak_table_for_each(entry, &links[which], kind) {
		if (!links_is_dead((void *)~links_of(entry)->hidden_target))
			continue;
		if (cell_state(weak_table_key(entry)) != CELL_FREE)
			*(void **)weak_table_key(entry) = NULL;
		entry->is_in_use = false;
	}
}

void links_forget_dead(enum fallow_collection kind)
{
	for (enum link_kind which = 0; which < LINK_KINDS; which++) {
		weak_table_for_each(entry, &links[which], kind)
			entry->is_in_use = !links_is_dead(weak_table_key(entry));
		weak_table_promote(&links[which], kind);
	}
}

void links_check(void)
{
	weak_table_check(&links[LINK_SHORT]);
	weak_table_check(&links[LINK_LONG]);
}
