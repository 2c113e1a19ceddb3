/* SPDX-License-Identifier: MIT */
/* The roots that a program declares. */
#include "libgc/libgc.h"

#define EVERYWHERE ((struct span){ NULL, SIZE_MAX })

static void roots_change(void (*change)(enum cells_ranges which, struct span span),
			 enum cells_ranges which, struct span span)
{
	fallow_cells_lock();
	change(which, span);
	fallow_cells_unlock();
}

void GC_add_roots(void *start, void *end)
{
	roots_change(fallow_cells_add_range, CELLS_ROOTS, span_between(start, end));
}

void GC_remove_roots(void *start, void *end)
{
	roots_change(fallow_cells_remove_ranges, CELLS_ROOTS, span_between(start, end));
}

void GC_clear_roots(void)
{
	roots_change(fallow_cells_remove_ranges, CELLS_ROOTS, EVERYWHERE);
}

void GC_exclude_static_roots(void *start, void *end)
{
	roots_change(fallow_cells_add_range, CELLS_EXCLUSIONS,
		     span_around(span_between(start, end), sizeof(void *)));
}

void GC_clear_exclusion_table(void)
{
	roots_change(fallow_cells_remove_ranges, CELLS_EXCLUSIONS, EVERYWHERE);
}

void GC_register_has_static_roots_callback(GC_has_static_roots_func callback)
{
	libgc.has_static_roots = callback;
}

/* The roots that come and go with libraries, as against those that the program has added. */
int GC_is_tmp_root(void *address)
{
	libgc_start();
	return fallow_cells_is_in_segment(address);
}

void GC_push_all(void *start, void *end)
{
	/* The real libgc, if it is started, soon comes here. */
	libgc_check_alone();
	fallow_cells_mark_roots(span_between(start, end));
}

LIBGC_ALIAS(GC_push_all_eager, GC_push_all);

void GC_push_conditional(void *start, void *end, UNUSED int even_unwritten)
{
	GC_push_all(start, end);
}

/* Every collection marks from those unasked. */
void GC_push_finalizer_structures(void)
{
}
