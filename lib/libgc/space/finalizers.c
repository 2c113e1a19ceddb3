/* SPDX-License-Identifier: MIT */
/*
 * Finalizers wait in a weak table, and move to the finalization queue once they are due. Dead cells that a finalizer
 * or disclaimer may yet look at are resurrected. They will soon be free, so the heap is not sized by them, unless they
 * lie on a cycle and wait for each other for ever.
 */
#include "libgc/space/finalizers.h"

#include <string.h>

#include "gc/finalization.h"
#include "libgc/space/debt.h"
#include "libgc/space/sweep.h"
#include "libgc/space/weak_table.h"

struct waiting {
	struct weak_table_entry entry;
	void (*function)(void *object, void *data);
	void *data;
	uint32_t offset; /* from the key to the object that the function is called with */
	enum finalizer_order order;
};

static struct {
	struct weak_table waiting;
	struct gc_finalization due;
	bool has_run; /* the program has taken one since the last collection */
} finalizers = { .waiting = { .record_size = sizeof(struct waiting) } };

static struct {
	struct cell_disclaimer of[CELL_KINDS_MAX];
	uint32_t all; /* a bit for each kind */
	uint32_t needing_contents;
} disclaimers;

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
	debt_count(DEBT_FINALIZERS, (new.function != NULL) - (old != NULL));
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

/* Scans what has been marked so far, and adds all of it to @resurrected. */
static void resurrect_marked(struct cell_bytes *resurrected)
{
	const struct cell_bytes counts = mark_finish_late();

	resurrected->bytes += counts.bytes;
	resurrected->scanned += counts.scanned;
}

/* Does so for what the cell at @address refers to, if that is white. */
static void resurrect_contents(const void *address, bool self_counts,
			       struct cell_bytes *resurrected)
{
	const struct cell_bytes before = *resurrected;
	struct cell cell;

	if (cell_examine(address, &cell) != CELL_WHITE)
		return;
	mark_from(&cell, self_counts);
	resurrect_marked(resurrected);
	if (resurrected->bytes != before.bytes && cell_state(address) == CELL_MARKED)
		*resurrected = before;
}

static void finalizers_keep_queue(size_t first, struct cell_bytes *resurrected)
{
	if (finalizers.due.count > first)
		fallow_cells_mark_roots(span_between(
			(char *)gc_finalization_at(&finalizers.due, first),
			(char *)gc_finalization_at(&finalizers.due, finalizers.due.count)));
	resurrect_marked(resurrected);
}

/* Makes the finalizers due whose objects nothing has resurrected. Returns whether any was left to come last. */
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

bool fallow_cells_set_disclaimer(unsigned int kind, struct cell_disclaimer disclaimer)
{
	cells_assert_locked();
	if (kind >= cells.kind_count)
		return false;
	disclaimers.of[kind] = disclaimer;
	disclaimers.all &= ~(1U << kind);
	disclaimers.all |= (uint32_t)(disclaimer.keeps != NULL) << kind;
	disclaimers.needing_contents &= ~(1U << kind);
	disclaimers.needing_contents |= (uint32_t)disclaimer.needs_contents << kind;
	return true;
}

static void disclaim_keep_contents_of(struct span cell, void *resurrected)
{
	resurrect_contents(cell.start, true, resurrected);
}

/* If the program runs none of its due finalizers, their objects count as alive. */
void finalizers_keep_due(struct cell_bytes *resurrected)
{
	finalizers_keep_queue(0, finalizers.has_run ? resurrected : &(struct cell_bytes){ 0 });
	finalizers.has_run = false;
	if (disclaimers.needing_contents)
		cell_sweep_visit(disclaimers.needing_contents, CELLS_UNMARKED_ONES,
				 disclaim_keep_contents_of, resurrected);
}

/* A cell that is kept is not scanned: some of what it refers to may have been disclaimed already. */
static void disclaim_one(struct span cell, UNUSED void *unused)
{
	if (cell_state(cell.start) == CELL_WHITE &&
	    disclaimers.of[cell_page(cell.start)->kind].keeps(cell.start))
		mark_keep(cell.start);
}

void finalizers_disclaim(void)
{
	if (disclaimers.all)
		cell_sweep_visit(disclaimers.all, CELLS_UNMARKED_ONES, disclaim_one, NULL);
}

void finalizers_check(void)
{
	weak_table_check(&finalizers.waiting);
	gc_finalization_check(&finalizers.due);
}
