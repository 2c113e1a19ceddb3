// SPDX-License-Identifier: MIT
/* Keeps the real libgc, which stays loaded, out of use. A name that this library lacks would be bound to it. */
#include <dlfcn.h>
#include <string.h>

#include <fallow/version.h>

#include "base/loader/exports.h"
#include "libgc/libgc.h"

#define PREFIX "GC_"

static const struct link_map *rivals_first_object(void)
{
	const struct link_map *object = exports_object_at(&libgc);

	while (object && object->l_prev)
		object = object->l_prev;
	return object;
}

/* Another libgc than this one that defines @name. */
static const struct link_map *rivals_find_rival(const char *name)
{
	const struct link_map *own = exports_object_at(&libgc);

	for (const struct link_map *object = rivals_first_object(); object;
	     object = object->l_next) {
		if (object != own && object->l_prev && exports_find(object, "GC_get_version") &&
		    exports_find(object, name))
			return object;
	}
	return NULL;
}

static void rivals_check_name(const struct link_map *importer, const char *name)
{
	if (strncmp(name, PREFIX, strlen(PREFIX)) == 0 &&
	    !exports_find(exports_object_at(&libgc), name) && rivals_find_rival(name))
		libgc_abort("%s uses %s, which libfallow-gc.so does not have",
			    *importer->l_name ? importer->l_name : "this program", name);
}

/* Runs once, with the loader's list locked. */
static int rivals_check_all(struct dl_phdr_info *first, UNUSED size_t size, UNUSED void *unused)
{
	static unsigned long long loads_checked;

	if (first->dlpi_adds != loads_checked && rivals_find_rival("GC_malloc")) {
		for (const struct link_map *object = rivals_first_object(); object;
		     object = object->l_next)
			exports_visit_imports(object, rivals_check_name);
	}
	loads_checked = first->dlpi_adds;
	return 1;
}

/* The malloc preload does libfallow.so's work where both are loaded, and may have been copied long ago. */
__attribute__((constructor)) static void rivals_check_release(void)
{
	if (strcmp(fallow_version(), FALLOW_VERSION) != 0)
		libgc_abort("libfallow-gc.so is from release %s, and cannot work beside Fallow %s",
			    FALLOW_VERSION, fallow_version());
}

__attribute__((constructor)) void libgc_check_imports(void)
{
	dl_iterate_phdr(rivals_check_all, NULL);
}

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

static bool rivals_is_own(const void *address)
{
	Dl_info own, found;

	return dladdr(&libgc, &own) && dladdr(address, &found) && own.dli_fbase == found.dli_fbase;
}

/* A later libgc has changed what some of these functions take. */
void libgc_look_for_rivals(void)
{
	void *displaced = dlopen("libgc.so.1", RTLD_LAZY | RTLD_NOLOAD);
	const void *serving = dlsym(RTLD_DEFAULT, "GC_malloc_kind_global");
	unsigned int (*version)(void) = displaced ? dlsym(displaced, "GC_get_version") : NULL;

	if (serving && !rivals_is_own(serving))
		libgc_abort("another copy of libgc comes before libfallow-gc.so in this program");
	if (version && version() >= LIBGC_VERSION(8, 3))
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
