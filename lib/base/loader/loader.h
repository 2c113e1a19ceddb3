/* SPDX-License-Identifier: MIT */
/* What the dynamic loader is doing: its calls to malloc, its locks, and the unloading of plug-ins. */
#ifndef FALLOW_BASE_LOADER_LOADER_H
#define FALLOW_BASE_LOADER_LOADER_H

#include <stdbool.h>

/* Where an allocator call will return to. */
struct caller {
	void *address;
};

#define CALLER ((struct caller){ __builtin_return_address(0) })

/*
 * Whether the loader made this call, which must then not start a thread. The loader allocates with
 * the list of thread stacks locked, with its TLS tables half updated, and for threads whose
 * destructors have run.
 */
bool loader_is_caller(struct caller caller);

/*
 * Whether the calling thread holds one of the loader's locks, as in a dl_iterate_phdr() callback. It
 * must then not start a thread: that takes another of them, which a waiting dlopen() may hold.
 */
bool loader_is_locked_here(void);

/* The same, even in a process of one thread. */
bool loader_is_entered(void);

/*
 * Whether @address is in Fallow's code, but not in a wrapper of the C library's functions. Where
 * libfallow.a is linked in, the rest of that file counts too.
 */
bool loader_is_own_code(void *address);

/* Whether this copy of Fallow is part of a plug-in that dlclose() can take away. */
bool loader_may_unload(void);

/* For a destructor: whether dlclose() is running it, so that the process will go on without this code. */
bool loader_is_unloading(void);

/*
 * In the child of a fork: frees the loader's locks that vanished threads hold. The C library leaves
 * the list lock (dl_iterate_phdr()'s) held, and dlopen() would wait for it. Returns false if such a
 * thread was changing the list of libraries, in which case dlopen() would end the process.
 */
bool loader_recover_from_fork(void);

/* Finds out which of the loader's locks is the list lock. It enters the loader. */
void loader_find_list_lock(void);

/*
 * For a child that still has one thread: frees the list lock, whatever its state, with no system
 * call. Returns false if that lock is not known, or if the list may name a library that has been
 * unmapped.
 */
bool loader_free_list_lock(void);

#endif
