/* SPDX-License-Identifier: MIT */
/*
 * Looks up what the loaded objects export. Unlike dlsym(), which takes the loader's lock, may
 * allocate and can be wrapped, these work inside malloc, a signal handler or the first constructor.
 */
#ifndef FALLOW_BASE_LOADER_EXPORTS_H
#define FALLOW_BASE_LOADER_EXPORTS_H

#include <link.h>

#include "base/data/span.h"
#include "base/port/port.h"

/* For a caller that holds the loader's lock, or that stops at an object which came with the program. */
#define exports_for_each_object(object)                                   \
	for (const struct link_map *object = port_first_object(); object; \
	     (object) = (object)->l_next)

/* The object that @address lies in, or NULL. */
const struct link_map *exports_object_at(const void *address);

/* The C library, or in a static program the program itself or NULL. */
const struct link_map *exports_libc(void);

/* The entry of @object's symbol table that defines @name in its default version, or NULL. */
const ElfW(Sym) * exports_find(const struct link_map *object, const char *name);

/* Iterates over the entries that define @name in any version. @after is NULL for the first. */
const ElfW(Sym) * exports_find_version(const struct link_map *object, const char *name,
				       const ElfW(Sym) * after);

/*
 * The address of @object's own default definition, even if its entry has been redirected. NULL if
 * there is none, or if it is an indirect function, which only the loader may resolve.
 */
void *exports_address(const struct link_map *object, const char *name);

/* Makes the loader find @function through @object's @symbol, which the caller has made writable. */
void exports_redirect(const struct link_map *object, ElfW(Sym) * symbol, const void *function);

/* Makes the loader, and the functions here, pass @symbol over. The caller has made it writable. */
void exports_withdraw(ElfW(Sym) * symbol);

/* These bracket changes to @entries of a shared library's table. The first may return a negative errno. */
int exports_unprotect(const struct link_map *object, struct span entries);
void exports_protect(const struct link_map *object, struct span entries);

typedef void exports_editor(const struct link_map *object, ElfW(Sym) * symbol, const char *name);

/* Calls @edit on each definition of a shared library, inside those brackets. */
int exports_edit_all(const struct link_map *object, exports_editor *edit);

/* The table that two entries of @object's dynamic section describe. @size_tag may be DT_NULL. */
struct span exports_dynamic_span(const struct link_map *object, int start_tag, int size_tag);

/* The array of pointers to @object's constructors. */
struct span exports_constructors(const struct link_map *object);

/*
 * The first object after @object that defines @name: a later preload or library, or else the C
 * library. NULL if @object does not come before the C library.
 */
const struct link_map *exports_next_definer(const struct link_map *object, const char *name);

/* The function that a wrapper in the object at @own must call: the next definer's, or else libc's. */
void *exports_next_address(const void *own, const char *name);

/* Visits the names that @object imports. For the program that includes all of its variables. */
void exports_visit_imports(const struct link_map *object,
			   void (*visit)(const struct link_map *object, const char *name));

#endif
