/* SPDX-License-Identifier: MIT */
/* What threads that a fork has left behind were doing in the dynamic loader. */
#ifndef FALLOW_BASE_LOADER_ORPHAN_H
#define FALLOW_BASE_LOADER_ORPHAN_H

#include <stdbool.h>

/*
 * Frees the loader's locks that such threads hold: the C library does not free the one that
 * dl_iterate_phdr() takes, and dlopen() would wait for it. Returns false if one of them was half way
 * through changing the list of libraries, which dlopen() would end the process for.
 */
bool orphan_recover_loader(void);

/* Learns which of them dl_iterate_phdr() takes. It enters the loader. */
void orphan_find_list_lock(void);

/*
 * For a child that still has one thread: frees that lock, in whatever state the fork caught it, with no
 * system call. Returns false if it is not known, or if the list may name a library that is unmapped.
 */
bool orphan_free_list_lock(void);

#endif
