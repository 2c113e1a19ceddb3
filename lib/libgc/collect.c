/* SPDX-License-Identifier: MIT */
/* libgc's functions that run, forbid or put off collections. */
#include "libgc/libgc.h"

static bool collect_now(enum cells_request request, GC_stop_func should_stop, struct caller caller)
{
	bool has_run;

	libgc_start();
	has_run = fallow_cells_collect(request, libgc_stop_function(should_stop), caller);
	libgc_attend_finalizers();
	return has_run;
}

void GC_gcollect(void)
{
	libgc_start();
	collect_now(libgc.trims_when_asked && !libgc.never_unmaps ? CELLS_FULL_AND_TRIM :
								    CELLS_FULL,
		    GC_get_stop_func(), CALLER);
}

void GC_gcollect_and_unmap(void)
{
	collect_now(CELLS_FULL_AND_TRIM, NULL, CALLER);
}

int GC_try_to_collect(GC_stop_func should_stop)
{
	return collect_now(CELLS_FULL, should_stop, CALLER);
}

int GC_collect_a_little(void)
{
	libgc_start();
	if (fallow_cells_advance())
		return 1;
	collect_now(CELLS_IF_DUE, NULL, CALLER);
	return 0;
}

void GC_start_incremental_collection(void)
{
	collect_now(CELLS_IF_DUE, NULL, CALLER);
}

/* Young collections come and go by themselves, and protect nothing that a program could notice. */
void GC_enable_incremental(void)
{
	libgc_start();
}

int GC_is_incremental_mode(void)
{
	return 0;
}

int GC_incremental_protection_needs(void)
{
	return GC_PROTECTS_NONE;
}

void GC_disable(void)
{
	fallow_cells_lock();
	GC_dont_gc++;
	fallow_cells_hold_markers();
	fallow_cells_unlock();
}

void GC_enable(void)
{
	fallow_cells_lock();
	GC_dont_gc--;
	fallow_cells_unlock();
}

int GC_is_disabled(void)
{
	return GC_dont_gc != 0;
}

int GC_expand_hp(size_t size)
{
	bool fits;

	libgc_start();
	fallow_cells_lock();
	fits = fallow_cells_widen(size);
	fallow_cells_unlock();
	return fits;
}

/* Each collection clears the stack that it has used. */
void *GC_clear_stack(void *result)
{
	return result;
}
