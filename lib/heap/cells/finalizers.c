/* SPDX-License-Identifier: MIT */
/* Finalizers, in a table from each object to its record, and in a queue once they are due. */
#include "heap/cells/finalizers.h"

#include <stdlib.h>

#include "heap/cells/aging.h"
#include "heap/cells/mark.h"

struct pledge {
	struct cell_finalizer finalizer;
	struct pledge *next;
};

static struct {
	struct aging waiting;
	struct pledge *_Atomic due;
} finalizers;

static struct pledge *finalizers_pledge(const struct table_entry *entry)
{
	return (struct pledge *)entry->value;
}

bool fallow_cells_swap_finalizer(struct cell_finalizer *finalizer)
{
	const uintptr_t key = (uintptr_t)finalizer->object;
	struct pledge *pledge = finalizer->function ? malloc(sizeof(*pledge)) : NULL, *old;
	struct table_entry *entry;

	if (!finalizer->function) {
		old = (struct pledge *)aging_take(&finalizers.waiting, key);
	} else if (pledge && (entry = aging_add(&finalizers.waiting, key))) {
		old = finalizers_pledge(entry);
		pledge->finalizer = *finalizer;
		entry->value = (uintptr_t)pledge;
	} else {
		free(pledge);
		return false;
	}
	*finalizer = old ? old->finalizer : (struct cell_finalizer){ 0 };
	free(old);
	return true;
}

bool fallow_cells_has_due_finalizer(void)
{
	return relaxed_load(&finalizers.due);
}

bool fallow_cells_take_due_finalizer(struct cell_finalizer *finalizer)
{
	struct pledge *pledge;

	fallow_cells_lock();
	pledge = relaxed_load(&finalizers.due);
	if (pledge) {
		*finalizer = pledge->finalizer;
		relaxed_store(&finalizers.due, pledge->next);
	}
	fallow_cells_unlock();
	free(pledge);
	return pledge != NULL;
}

static bool finalizers_queue(struct table_entry *entry, void *unused)
{
	(void)unused;
	finalizers_pledge(entry)->next = relaxed_load(&finalizers.due);
	relaxed_store(&finalizers.due, finalizers_pledge(entry));
	return false;
}

void fallow_cells_make_finalizers_due(void)
{
	fallow_cells_lock();
	aging_filter(&finalizers.waiting, FALLOW_COLLECT_FULL, finalizers_queue, NULL);
	fallow_cells_unlock();
}

static bool finalizers_mark_data(struct table_entry *entry, void *unused)
{
	(void)unused;
	mark_root(finalizers_pledge(entry)->finalizer.data);
	return true;
}

/* Marks from the head of the queue up to @end. */
static void finalizers_mark_due(const struct pledge *end)
{
	for (const struct pledge *due = relaxed_load(&finalizers.due); due != end;
	     due = due->next) {
		mark_root(due->finalizer.object);
		mark_root(due->finalizer.data);
	}
}

void finalizers_mark_roots(enum fallow_collection kind)
{
	aging_filter(&finalizers.waiting, kind, finalizers_mark_data, NULL);
	finalizers_mark_due(NULL);
}

static bool finalizers_hold_back_others(struct table_entry *entry, void *unused)
{
	const enum finalizer_order order = finalizers_pledge(entry)->finalizer.order;
	struct cell cell;

	(void)unused;
	if (order != FINALIZER_UNORDERED && cell_examine((void *)entry->key, &cell) == CELL_WHITE)
		mark_from(&cell, order != FINALIZER_ORDERED_NOT_SELF);
	return true;
}

static bool finalizers_queue_if_dead(struct table_entry *entry, void *last_too)
{
	const enum cell_state state = cell_state((void *)entry->key);

	if (state == CELL_MARKED ||
	    (finalizers_pledge(entry)->finalizer.order == FINALIZER_LAST && !*(bool *)last_too))
		return true;
	if (state == CELL_WHITE)
		return finalizers_queue(entry, NULL);
	/* The program has freed the object. */
	free(finalizers_pledge(entry));
	return false;
}

static void finalizers_revive(enum fallow_collection kind, bool last_too)
{
	const struct pledge *end = relaxed_load(&finalizers.due);

	aging_filter(&finalizers.waiting, kind, finalizers_queue_if_dead, &last_too);
	finalizers_mark_due(end);
	mark_finish_late();
}

void finalizers_find_due(enum fallow_collection kind)
{
	aging_filter(&finalizers.waiting, kind, finalizers_hold_back_others, NULL);
	mark_finish_late();
	finalizers_revive(kind, false);
	finalizers_revive(kind, true);
	aging_promote(&finalizers.waiting);
}
