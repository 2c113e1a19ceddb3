/* SPDX-License-Identifier: MIT */
/* The conservative space's state, its kinds of cell, and what it knows of an address. */
#include "libgc/space/state.h"

#include <signal.h>

struct cells cells = { .world = { .lock = LOCK_INITIALIZER(RANK_LIBGC),
				  .signal = SIGPWR,
				  .mutators = LIST_EMPTY_AT(cells.world.mutators) } };
struct cell_map cell_map;

int fallow_cells_add_kind(const struct cell_kind *kind)
{
	cells_assert_locked();
	if (cells.kind_count == CELL_KINDS_MAX)
		return -1;
	cells.kinds[cells.kind_count] = *kind;
	return (int)cells.kind_count++;
}

struct cell_facts fallow_cells_find(const void *address)
{
	struct cell cell;
	const enum cell_state state = cell_examine(address, &cell);

	if (state < CELL_WHITE)
		return (struct cell_facts){ .is_in_heap = state == CELL_FREE };
	return (struct cell_facts){ cell.span, cell.page.kind, true,
				    state == CELL_MARKED || cells_hide_marks() };
}
