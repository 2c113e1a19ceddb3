/* SPDX-License-Identifier: MIT */
/* Changes what a loaded library calls. */
#ifndef FALLOW_BASE_LOADER_IMPORTS_H
#define FALLOW_BASE_LOADER_IMPORTS_H

#include <link.h>

/* Has @library call @function in place of @name, if it imports that. Returns 0 or a negative errno. */
int imports_replace(const struct link_map *library, const char *name, const void *function);

#endif
