/* SPDX-License-Identifier: MIT */
/*
 * What the loaded objects export. dlsym() takes the loader's lock, may allocate and can be wrapped, so
 * it cannot be called from inside malloc, a signal handler or the first constructor. These can.
 */
#ifndef FALLOW_BASE_EXPORTS_H
#define FALLOW_BASE_EXPORTS_H

#include <link.h>

#include "base/compiler.h"

/* The object that @address lies in, or NULL. */
const struct link_map *exports_object_at(const void *address);

/* The C library, or in a static program the program itself. */
const struct link_map *exports_libc(void);

/* The entry of @object's symbol table that defines @name in its default version, or NULL. */
const ElfW(Sym) * exports_find(const struct link_map *object, const char *name);

/* Where that definition is. NULL too for an indirect function, which only the loader may resolve. */
void *exports_address(const struct link_map *object, const char *name);

#endif
