/* SPDX-License-Identifier: MIT */
/*
 * What the loaded objects export. dlsym() takes the loader's lock, may allocate and can be wrapped, so
 * it cannot be called from inside malloc, a signal handler or the first constructor. These can.
 */
#ifndef FALLOW_BASE_LOADER_EXPORTS_H
#define FALLOW_BASE_LOADER_EXPORTS_H

#include <link.h>

#include "base/compiler.h"

/* The object that @address lies in, or NULL. */
const struct link_map *exports_object_at(const void *address);

/* The C library, or in a static program the program itself. */
const struct link_map *exports_libc(void);

/* The entry of @object's symbol table that defines @name in its default version, or NULL. */
const ElfW(Sym) * exports_find(const struct link_map *object, const char *name);

/* The entries that define it in any version, in turn. @after is NULL for the first. */
const ElfW(Sym) * exports_find_version(const struct link_map *object, const char *name,
				       const ElfW(Sym) * after);

/*
 * Where @object's own default definition is, even if its entry has been redirected. NULL too for an
 * indirect function, which only the loader may resolve.
 */
void *exports_address(const struct link_map *object, const char *name);

/* Makes the loader find @function through @object's @symbol, which the caller has made writable. */
void exports_redirect(const struct link_map *object, ElfW(Sym) * symbol, const void *function);

/*
 * Where the loader finds @name after @object: in a later preload or library, or else in the C library.
 * NULL if @object does not come before the C library.
 */
const struct link_map *exports_next_definer(const struct link_map *object, const char *name);

/* Visits the names that @object needs from others. For the program, every variable's is among them. */
void exports_visit_imports(const struct link_map *object,
			   void (*visit)(const struct link_map *object, const char *name));

#endif
