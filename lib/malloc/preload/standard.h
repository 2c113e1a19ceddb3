/* SPDX-License-Identifier: MIT */
/*
 * Tells whether Fallow's malloc() and its closest kin are the ones in use. A program or an earlier
 * preload may define its own, and count on the other allocation functions to call those.
 */
#ifndef FALLOW_MALLOC_PRELOAD_STANDARD_H
#define FALLOW_MALLOC_PRELOAD_STANDARD_H

#include <stdlib.h>

#include "malloc/fast.h"

/* Second names for Fallow's own, which the loader cannot bind elsewhere. */
#define STANDARD_DEFINE_OWN(name)                                                      \
	__asm__(".globl standard_own_" #name "\n.hidden standard_own_" #name "\n.set " \
		"standard_own_" #name ", " #name)

#pragma GCC visibility push(hidden)
extern const char standard_own_malloc[], standard_own_free[], standard_own_realloc[],
	standard_own_aligned_alloc[];
#pragma GCC visibility pop

/* The asm hides @own, or the compiler would assume that two names have two addresses. */
static ALWAYS_INLINE bool standard_is_at(const void *chosen, const void *own)
{
	__asm__("" : "+r"(own));
	return chosen == own;
}

#define STANDARD_IS_OWN(name) standard_is_at(name, standard_own_##name)

/* As a call to free(). */
static ALWAYS_INLINE void standard_release(void *block, struct caller caller)
{
	if (likely(STANDARD_IS_OWN(free)))
		fast_free(block, caller);
	else
		free(block);
}

#endif
