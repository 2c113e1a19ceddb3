/* SPDX-License-Identifier: MIT */
/* Changes what loaded objects call. */
#ifndef FALLOW_BASE_LOADER_IMPORTS_H
#define FALLOW_BASE_LOADER_IMPORTS_H

#include <link.h>

/* Has @library call @function in place of @name, if it imports that. Returns 0 or a negative errno. */
int imports_replace(const struct link_map *library, const char *name, const void *function);

/*
 * Has every object, loaded now or later, call @function in place of the C library's @name. It leaves
 * those that call another definition, and does nothing if the C library's has been redirected already.
 * It enters the loader. Returns 0 or a negative errno.
 */
int imports_intercept(const char *name, const void *function);

#endif
