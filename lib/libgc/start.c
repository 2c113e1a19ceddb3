/* SPDX-License-Identifier: MIT */
/* Starts the collector at a program's first need, once sure that it is the only one. */
#include <stdlib.h>

#include "libgc/libgc.h"

static void start_find_last_leaks(void)
{
	if (GC_find_leak)
		fallow_cells_collect(CELLS_FULL, libgc_stop_function(libgc.should_stop), CALLER);
}

static void start_collector(void)
{
	fallow_cells_start(&libgc_client);
	libgc_add_kinds();
	fallow_cells_set_signal(libgc.suspend_signal);
	fallow_cells_attach(NULL);
	if (!GC_stackbottom)
		GC_stackbottom = fallow_cells_own_bottom();
	fallow_cells_stack()->bottom = &GC_stackbottom;
	libgc.is_started = true;
	libgc_read_environment();
	GC_set_all_interior_pointers(GC_all_interior_pointers);
	GC_set_pages_executable(libgc.is_executable);
	if (GC_find_leak && atexit(start_find_last_leaks))
		libgc_complain("no memory to have leaks looked for at exit");
}

void GC_init(void)
{
	if (libgc.is_started)
		return;
	/* Not under the lock, which a library's constructor may want while it holds the loader's. */
	libgc_look_for_rivals();
	fallow_cells_lock();
	if (!libgc.is_started)
		start_collector();
	fallow_cells_unlock();
}

/* Nothing is held that exiting would not release. */
void GC_deinit(void)
{
}

int GC_is_init_called(void)
{
	return libgc.is_started;
}

unsigned int GC_get_version(void)
{
	return LIBGC_VERSION(8, 2) |
	       (GC_VERSION_MAJOR == 8 && GC_VERSION_MINOR == 2 ? GC_VERSION_MICRO : 0);
}

/* Every fork is handled, so these have nothing to add. */

void GC_set_handle_fork(UNUSED int wanted)
{
}

void GC_atfork_prepare(void)
{
}

LIBGC_ALIAS(GC_atfork_parent, GC_atfork_prepare);
LIBGC_ALIAS(GC_atfork_child, GC_atfork_prepare);
