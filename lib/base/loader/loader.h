/* SPDX-License-Identifier: MIT */
/* Recognises calls that the dynamic loader makes. */
#ifndef FALLOW_BASE_LOADER_LOADER_H
#define FALLOW_BASE_LOADER_LOADER_H

#include <stdbool.h>

/* Where an allocator call will return to. */
struct caller {
	void *address;
};

#define CALLER ((struct caller){ __builtin_return_address(0) })

/*
 * The loader allocates and frees with the thread-stack list locked, with its TLS tables half
 * updated, and for threads whose destructors have run. Such a call must not start a thread.
 */
bool loader_is_caller(struct caller caller);

/*
 * Whether the calling thread holds one of the loader's locks, as it does in a dl_iterate_phdr()
 * callback. Starting a thread takes another of them, which a dlopen() may hold while it waits.
 */
bool loader_is_locked_here(void);

/* Whether this copy of Fallow is part of a plug-in that dlclose() can take away. */
bool loader_may_unload(void);

/* For a destructor: whether that is happening, and the process will go on without this code. */
bool loader_is_unloading(void);

#endif
