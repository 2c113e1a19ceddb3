/* SPDX-License-Identifier: MIT */
/* Finalizers, in a roster while they wait and on a stack once they are due. */
#include "heap/cells/finalizers.h"

#include "base/vector.h"
#include "heap/cells/pace.h"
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

#define DUE_WORDS (sizeof(struct due) / sizeof(uintptr_t))

static struct {
	struct roster waiting;
	struct vector due;
	_Atomic bool has_due;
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
	pace_count_records(PACE_FINALIZERS, (new.function != NULL) - (old != NULL));
	return true;
}

bool fallow_cells_has_due_finalizer(void)
{
	return relaxed_load(&finalizers.has_due);
}

static struct due *finalizers_due_end(void)
{
	return (struct due *)(finalizers.due.words + finalizers.due.count);
}

bool fallow_cells_take_due_finalizer(struct cell_finalizer *finalizer)
{
	bool has_due;

	fallow_cells_lock();
	has_due = finalizers.due.count;
	if (has_due) {
		struct due *due = finalizers_due_end() - 1;

		*finalizer = (struct cell_finalizer){ due->function, due->data, due->object, 0 };
		*due = (struct due){ 0 };
		finalizers.due.count -= DUE_WORDS;
		finalizers.has_run = true;
		relaxed_store(&finalizers.has_due, finalizers.due.count != 0);
	}
	fallow_cells_unlock();
	return has_due;
}

/* False if there is no memory, and then it goes on waiting. */
static bool finalizers_queue(struct pledge *pledge)
{
	if (unlikely(finalizers.due.count + DUE_WORDS > finalizers.due.capacity) &&
	    !vector_reserve(&finalizers.due, DUE_WORDS))
		return false;
	*finalizers_due_end() = (struct due){ pledge->function, pledge->data,
					      roster_key(&pledge->entry) + pledge->offset };
	finalizers.due.count += DUE_WORDS;
	pledge->entry.is_in_use = false;
	relaxed_store(&finalizers.has_due, true);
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

/* From the stack's word @first on. */
static void finalizers_keep_queue(size_t first, struct mark_tally *reprieved)
{
	if (finalizers.due.count > first)
		fallow_cells_mark_roots(span_between((char *)(finalizers.due.words + first),
						     (char *)finalizers_due_end()));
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
	const size_t first = finalizers.due.count;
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

bool finalizers_find_due(enum fallow_collection kind, struct mark_tally *reprieved)
{
	const size_t due_before = finalizers.due.count;

	roster_for_each(entry, &finalizers.waiting, kind) {
		const enum finalizer_order order = finalizers_pledge(entry)->order;

		if (order != FINALIZER_UNORDERED)
			reprieve_contents(roster_key(entry), order != FINALIZER_ORDERED_NOT_SELF,
					  reprieved);
	}
	if (finalizers_make_due(kind, false, reprieved))
		finalizers_make_due(kind, true, reprieved);
	roster_promote(&finalizers.waiting, kind);
	if (!finalizers.due.count)
		vector_free(&finalizers.due);
	return finalizers.due.count != due_before;
}
