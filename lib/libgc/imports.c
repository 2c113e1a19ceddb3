// SPDX-License-Identifier: MIT
/* A name that this library lacks would be bound to the real libgc's, which knows nothing of the heap. */
#include <string.h>

#include "base/loader/exports.h"
#include "libgc/libgc.h"

#define PREFIX "GC_"

static const struct link_map *imports_first_object(void)
{
	const struct link_map *object = exports_object_at(&libgc);

	while (object && object->l_prev)
		object = object->l_prev;
	return object;
}

/* Another libgc than this one that defines @name. */
static const struct link_map *imports_find_rival(const char *name)
{
	const struct link_map *own = exports_object_at(&libgc);

	for (const struct link_map *object = imports_first_object(); object;
	     object = object->l_next) {
		if (object != own && object->l_prev && exports_find(object, "GC_get_version") &&
		    exports_find(object, name))
			return object;
	}
	return NULL;
}

static void imports_check_name(const struct link_map *importer, const char *name)
{
	if (strncmp(name, PREFIX, strlen(PREFIX)) == 0 &&
	    !exports_find(exports_object_at(&libgc), name) && imports_find_rival(name))
		libgc_abort("%s uses %s, which libfallow-gc.so does not have",
			    *importer->l_name ? importer->l_name : "this program", name);
}

/* Runs once, with the loader's list locked. */
static int imports_check_all(struct dl_phdr_info *first, size_t size, void *unused)
{
	static unsigned long long loads_checked;

	(void)size;
	(void)unused;
	if (first->dlpi_adds != loads_checked && imports_find_rival("GC_malloc")) {
		for (const struct link_map *object = imports_first_object(); object;
		     object = object->l_next)
			exports_visit_imports(object, imports_check_name);
	}
	loads_checked = first->dlpi_adds;
	return 1;
}

__attribute__((constructor)) void libgc_check_imports(void)
{
	dl_iterate_phdr(imports_check_all, NULL);
}
