/* SPDX-License-Identifier: MIT */
/* Finalizers, in a weak table while they wait and in the finalization queue once they are due. */
#include "libgc/space/finalizers.h"

#include <string.h>

#include "gc/finalization.h"
#include "libgc/space/pacing.h"
#include "libgc/space/resurrect.h"
#include "libgc/space/weak_table.h"

struct waiting {
	struct weak_table_entry entry;
	void (*function)(void *object, void *data);
	void *data;
	uint32_t offset; /* of the object that it is called with, from its key */
	enum finalizer_order order;
};

static struct {
	struct weak_table waiting;
	struct gc_finalization due;
	bool has_run; /* any, since the last collection */
} finalizers = { .waiting = WEAK_TABLE_OF(struct waiting) };

static struct waiting *finalizers_waiting(struct weak_table_entry *entry)
{
	return container_of(entry, struct waiting, entry);
}

bool fallow_cells_swap_finalizer(const void *address, struct cell_finalizer *finalizer)
{
	const struct cell_finalizer new = *finalizer;
	struct weak_table_entry *old;

	cells_assert_locked();
	if (new.function && !weak_table_reserve(&finalizers.waiting))
		return false;
	old = weak_table_find(&finalizers.waiting, address);
	*finalizer = (struct cell_finalizer){ 0 };
	if (old) {
		finalizer->function = finalizers_waiting(old)->function;
		finalizer->data = finalizers_waiting(old)->data;
		old->is_in_use = false;
	}
	if (new.function) {
		struct waiting *waiting =
			finalizers_waiting(weak_table_add(&finalizers.waiting, address));

		waiting->function = new.function;
		waiting->data = new.data;
		waiting->offset = (uint32_t)((char *)new.object - (const char *)address);
		waiting->order = new.order;
	}
	pacing_count(PACING_FINALIZERS, (new.function != NULL) - (old != NULL));
	return true;
}

bool fallow_cells_has_due_finalizer(void)
{
	return relaxed_load(&finalizers.due.count);
}

bool fallow_cells_take_due_finalizer(struct cell_finalizer *finalizer)
{
	struct gc_finalizer due = { 0 };
	bool has_one;

	fallow_cells_lock();
	has_one = gc_finalization_pop(&finalizers.due, &due);
	*finalizer = (struct cell_finalizer){ due.function.plain, due.data, due.object, 0 };
	finalizers.has_run |= has_one;
	fallow_cells_unlock();
	/* A copy left on the stack would keep the object alive. */
	explicit_bzero(&due, sizeof(due));
	return has_one;
}

/* False if there is no memory, and then the finalizer goes on waiting. */
static bool finalizers_queue(struct waiting *waiting)
{
	if (!gc_finalization_reserve(&finalizers.due, 1))
		return false;
	gc_finalization_push(
		&finalizers.due,
		(struct gc_finalizer){ { waiting->function },
				       waiting->data,
				       weak_table_key(&waiting->entry) + waiting->offset });
	waiting->entry.is_in_use = false;
	return true;
}

void fallow_cells_make_finalizers_due(void)
{
	fallow_cells_lock();
	weak_table_for_each(entry, &finalizers.waiting, FALLOW_COLLECT_FULL)
		finalizers_queue(finalizers_waiting(entry));
	fallow_cells_unlock();
}

void finalizers_mark_data(enum fallow_collection kind)
{
	weak_table_for_each(entry, &finalizers.waiting, kind) {
		if (finalizers_waiting(entry)->data)
			mark_root(finalizers_waiting(entry)->data);
	}
}

static void finalizers_keep_queue(size_t first, struct cell_bytes *resurrected)
{
	if (finalizers.due.count > first)
		fallow_cells_mark_roots(span_between(
			(char *)gc_finalization_at(&finalizers.due, first),
			(char *)gc_finalization_at(&finalizers.due, finalizers.due.count)));
	resurrect_marked(resurrected);
}

/* If the program runs none of them, their objects count as alive. */
void finalizers_keep_due(struct cell_bytes *resurrected)
{
	finalizers_keep_queue(0, finalizers.has_run ? resurrected : &(struct cell_bytes){ 0 });
	finalizers.has_run = false;
}

/* Makes those due whose objects nothing has revived. Returns whether any was left to come last. */
static bool finalizers_make_due(enum fallow_collection kind, bool is_last,
				struct cell_bytes *resurrected)
{
	const size_t first = finalizers.due.count;
	bool has_left_any = false;

	weak_table_for_each(entry, &finalizers.waiting, kind) {
		const enum cell_state state = cell_state(weak_table_key(entry));

		/* The finalizer goes if the program has freed its object. */
		entry->is_in_use = state >= CELL_WHITE;
		if (state != CELL_WHITE)
			continue;
		if (finalizers_waiting(entry)->order == FINALIZER_LAST && !is_last)
			has_left_any = true;
		else if (finalizers_queue(finalizers_waiting(entry)))
			cells.client->notify_of_due(weak_table_key(entry));
		else
			mark_root(weak_table_key(entry));
	}
	finalizers_keep_queue(first, resurrected);
	return has_left_any;
}

/* Marks from the dead objects whose finalizers are ordered. Returns how many objects were dead. */
static size_t finalizers_hold_back(enum fallow_collection kind, struct cell_bytes *resurrected)
{
	size_t dead = 0;

	weak_table_for_each(entry, &finalizers.waiting, kind)
		dead += cell_state(weak_table_key(entry)) == CELL_WHITE;
	weak_table_for_each(entry, &finalizers.waiting, kind) {
		const enum finalizer_order order = finalizers_waiting(entry)->order;

		if (dead && order != FINALIZER_UNORDERED)
			resurrect_contents(weak_table_key(entry),
					   order != FINALIZER_ORDERED_NOT_SELF, resurrected);
	}
	return dead;
}

struct finalizer_counts finalizers_find_due(enum fallow_collection kind,
					    struct cell_bytes *resurrected)
{
	const size_t due_before = finalizers.due.count,
		     dead = finalizers_hold_back(kind, resurrected);

	if (finalizers_make_due(kind, false, resurrected))
		finalizers_make_due(kind, true, resurrected);
	weak_table_promote(&finalizers.waiting, kind);
	gc_finalization_trim(&finalizers.due, 0);
	return (struct finalizer_counts){ dead, finalizers.due.count - due_before };
}

void finalizers_check(void)
{
	weak_table_check(&finalizers.waiting);
	gc_finalization_check(&finalizers.due);
}
