/* SPDX-License-Identifier: MIT */
/* Finalizers, in a roster while they wait and on a stack once they are due. */
#include "heap/cells/finalizers.h"

#include "base/kernel/sys.h"
#include "heap/cells/burden.h"
#include "heap/cells/reprieve.h"
#include "heap/cells/roster.h"

struct pledge {
	struct roster_entry entry;
	void (*function)(void *object, void *data);
	void *data;
	uint32_t offset; /* of the object that it is called with, from its key */
	enum finalizer_order order;
};

/* All its words are roots. */
struct due {
	void (*function)(void *object, void *data);
	void *data;
	void *object;
};

#define DUE_BYTES_MIN (64 * KIB)

#define DUE_IDLE_SHARE 8

static struct {
	struct roster waiting;
	struct span due; /* a mapping */
	_Atomic size_t due_count;
	bool has_run; /* any, since the last collection */
} finalizers = { .waiting = ROSTER_OF(struct pledge) };

static struct pledge *finalizers_pledge(struct roster_entry *entry)
{
	return container_of(entry, struct pledge, entry);
}

bool fallow_cells_swap_finalizer(const void *address, struct cell_finalizer *finalizer)
{
	const struct cell_finalizer new = *finalizer;
	struct roster_entry *old;

	if (new.function && !roster_reserve(&finalizers.waiting))
		return false;
	old = roster_find(&finalizers.waiting, address);
	*finalizer = (struct cell_finalizer){ 0 };
	if (old) {
		finalizer->function = finalizers_pledge(old)->function;
		finalizer->data = finalizers_pledge(old)->data;
		old->is_in_use = false;
	}
	if (new.function) {
		struct pledge *pledge = finalizers_pledge(roster_add(&finalizers.waiting, address));

		pledge->function = new.function;
		pledge->data = new.data;
		pledge->offset = (uint32_t)((char *)new.object - (const char *)address);
		pledge->order = new.order;
	}
	burden_count(BURDEN_FINALIZERS, (new.function != NULL) - (old != NULL));
	return true;
}

bool fallow_cells_has_due_finalizer(void)
{
	return relaxed_load(&finalizers.due_count);
}

static struct due *finalizers_due_at(size_t index)
{
	return (struct due *)finalizers.due.start + index;
}

bool fallow_cells_take_due_finalizer(struct cell_finalizer *finalizer)
{
	size_t count;

	fallow_cells_lock();
	count = relaxed_load(&finalizers.due_count);
	if (count) {
		struct due *due = finalizers_due_at(count - 1);

		*finalizer = (struct cell_finalizer){ due->function, due->data, due->object, 0 };
		*due = (struct due){ 0 };
		relaxed_store(&finalizers.due_count, count - 1);
		finalizers.has_run = true;
	}
	fallow_cells_unlock();
	return count;
}

/* False if there is no memory, and then it goes on waiting. */
static bool finalizers_queue(struct pledge *pledge)
{
	const size_t count = relaxed_load(&finalizers.due_count);

	if (unlikely(count == finalizers.due.size / sizeof(struct due)) &&
	    sys_resize(&finalizers.due, size_max(2 * finalizers.due.size, DUE_BYTES_MIN)))
		return false;
	*finalizers_due_at(count) = (struct due){ pledge->function, pledge->data,
						  roster_key(&pledge->entry) + pledge->offset };
	relaxed_store(&finalizers.due_count, count + 1);
	pledge->entry.is_in_use = false;
	return true;
}

void fallow_cells_make_finalizers_due(void)
{
	fallow_cells_lock();
	roster_for_each(entry, &finalizers.waiting, FALLOW_COLLECT_FULL)
		finalizers_queue(finalizers_pledge(entry));
	fallow_cells_unlock();
}

void finalizers_mark_data(enum fallow_collection kind)
{
	roster_for_each(entry, &finalizers.waiting, kind) {
		if (finalizers_pledge(entry)->data)
			mark_root(finalizers_pledge(entry)->data);
	}
}

static void finalizers_keep_queue(size_t first, struct mark_tally *reprieved)
{
	if (finalizers.due_count > first)
		fallow_cells_mark_roots(
			span_between((char *)finalizers_due_at(first),
				     (char *)finalizers_due_at(finalizers.due_count)));
	reprieve_marked(reprieved);
}

/* Those that the program does not attend to are as good as alive. */
void finalizers_keep_due(struct mark_tally *reprieved)
{
	finalizers_keep_queue(0, finalizers.has_run ? reprieved : &(struct mark_tally){ 0 });
	finalizers.has_run = false;
}

/* Makes those due whose objects nothing has revived. Returns whether any was left to come last. */
static bool finalizers_make_due(enum fallow_collection kind, bool is_last,
				struct mark_tally *reprieved)
{
	const size_t first = finalizers.due_count;
	bool has_left_any = false;

	roster_for_each(entry, &finalizers.waiting, kind) {
		const enum cell_state state = cell_state(roster_key(entry));

		/* Unless the program has freed the object. */
		entry->is_in_use = state >= CELL_WHITE;
		if (state != CELL_WHITE)
			continue;
		if (finalizers_pledge(entry)->order == FINALIZER_LAST && !is_last)
			has_left_any = true;
		else if (finalizers_queue(finalizers_pledge(entry)))
			cells.client->hear_of_due(roster_key(entry));
		else
			mark_root(roster_key(entry));
	}
	finalizers_keep_queue(first, reprieved);
	return has_left_any;
}

/* Returns how many were dead. */
static size_t finalizers_hold_back(enum fallow_collection kind, struct mark_tally *reprieved)
{
	size_t dead = 0;

	roster_for_each(entry, &finalizers.waiting, kind)
		dead += cell_state(roster_key(entry)) == CELL_WHITE;
	roster_for_each(entry, &finalizers.waiting, kind) {
		const enum finalizer_order order = finalizers_pledge(entry)->order;

		if (dead && order != FINALIZER_UNORDERED)
			reprieve_contents(roster_key(entry), order != FINALIZER_ORDERED_NOT_SELF,
					  reprieved);
	}
	return dead;
}

struct finalizers_census finalizers_find_due(enum fallow_collection kind,
					     struct mark_tally *reprieved)
{
	const size_t due_before = finalizers.due_count,
		     dead = finalizers_hold_back(kind, reprieved);

	if (finalizers_make_due(kind, false, reprieved))
		finalizers_make_due(kind, true, reprieved);
	roster_promote(&finalizers.waiting, kind);
	if (finalizers.due.size > DUE_BYTES_MIN &&
	    finalizers.due_count < finalizers.due.size / sizeof(struct due) / DUE_IDLE_SHARE)
		sys_resize(&finalizers.due, finalizers.due.size / 2);
	return (struct finalizers_census){ dead, finalizers.due_count - due_before };
}
