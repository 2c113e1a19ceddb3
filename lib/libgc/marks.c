// SPDX-License-Identifier: MIT
/* The marks, as a program that holds the lock sees them. */
#include "libgc/libgc.h"

int GC_is_marked(const void *object)
{
	return fallow_cells_is_marked(object);
}

void GC_set_mark_bit(const void *object)
{
	fallow_cells_set_mark(object, true);
}

void GC_clear_mark_bit(const void *object)
{
	fallow_cells_set_mark(object, false);
}

struct enumeration {
	GC_reachable_object_proc visit;
	void *data;
};

static void marks_hand_on(struct span cell, void *data)
{
	const struct enumeration *enumeration = data;

	enumeration->visit(cell.start, cell.size, enumeration->data);
}

void GC_enumerate_reachable_objects_inner(GC_reachable_object_proc visit, void *data)
{
	if (libgc.is_started)
		fallow_cells_visit(CELLS_MARKED_ONES, marks_hand_on,
				   &(struct enumeration){ visit, data });
}
