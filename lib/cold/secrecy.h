/* SPDX-License-Identifier: MIT */
/*
 * The host may keep a page from core dumps or children at any time, even while it is away. So no form of any
 * page is ever where those would get it. Those of these that return an int give 0 or a negative errno.
 */
#ifndef FALLOW_COLD_SECRECY_H
#define FALLOW_COLD_SECRECY_H

#include "base/data/span.h"

/* Keeps @mapping from core dumps and children. Nothing of a page may be put there unless this succeeds. */
int secrecy_hide(struct span mapping);

/* sys_grow(), and then the same. */
int secrecy_grow(struct span *mapping, size_t size);

/* Makes a hidden stack. It is the caller's to dispose of, even after a failure. */
int secrecy_make_stack(struct span *stack);

/* Calls @work on @stack, and then clears the registers, which a core has too. */
void secrecy_call(struct span stack, void (*work)(void *data), void *data);

#endif
