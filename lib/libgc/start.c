/* SPDX-License-Identifier: MIT */
/* Starts the collector at a program's first need, once sure that it is the only one. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

#include "libgc/libgc.h"

#define VERSION(major, minor) ((unsigned int)(major) << 16 | (unsigned int)(minor) << 8)

/* In the real libgc, which stays loaded and unused. */
static int (*_Atomic displaced_is_started)(void);
static const void *_Atomic displaced_data;

void libgc_check_alone(void)
{
	if (displaced_is_started && displaced_is_started())
		libgc_abort("part of this program has started libgc itself, past the preload");
}

bool libgc_is_displaced(struct span segment)
{
	return span_contains(segment, displaced_data);
}

static bool start_is_own(const void *address)
{
	Dl_info own, found;

	return dladdr(&libgc, &own) && dladdr(address, &found) && own.dli_fbase == found.dli_fbase;
}

/* A later libgc has changed what some of these functions take. */
static void start_look_for_rivals(void)
{
	void *displaced = dlopen("libgc.so.1", RTLD_LAZY | RTLD_NOLOAD);
	const void *serving = dlsym(RTLD_DEFAULT, "GC_malloc_kind_global");
	unsigned int (*version)(void) = displaced ? dlsym(displaced, "GC_get_version") : NULL;

	if (serving && !start_is_own(serving))
		libgc_abort("another copy of libgc comes before libfallow-gc.so in this program");
	if (version && version() >= VERSION(8, 3))
		libgc_abort("this program uses libgc %u.%u, and libfallow-gc.so stands in for 8.2",
			    version() >> 16, version() >> 8 & 0xff);
	if (displaced) {
		displaced_is_started = dlsym(displaced, "GC_is_init_called");
		displaced_data = dlsym(displaced, "GC_arrays");
	}
	libgc_check_alone();
	libgc_check_imports();
	(void)dlerror();
}

static void start_find_last_leaks(void)
{
	if (GC_find_leak)
		GC_gcollect();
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
	start_look_for_rivals();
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
	return VERSION(8, 2) |
	       (GC_VERSION_MAJOR == 8 && GC_VERSION_MINOR == 2 ? GC_VERSION_MICRO : 0);
}

/* Every fork is handled, so these have nothing to add. */

void GC_set_handle_fork(int wanted)
{
	(void)wanted;
}

void GC_atfork_prepare(void)
{
}

void GC_atfork_parent(void)
{
}

void GC_atfork_child(void)
{
}
