/* SPDX-License-Identifier: MIT */
/* What threads that a fork has left behind were doing in the dynamic loader. */
#ifndef FALLOW_BASE_ORPHAN_H
#define FALLOW_BASE_ORPHAN_H

#include <stdbool.h>

/*
 * Frees the loader's locks that such threads hold: the C library does not free the one that
 * dl_iterate_phdr() takes, and dlopen() would wait for it. Returns false if one of them was half way
 * through changing the list of libraries, which dlopen() would end the process for.
 */
bool orphan_recover_loader(void);

#endif
