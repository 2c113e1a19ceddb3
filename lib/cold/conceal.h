/* SPDX-License-Identifier: MIT */
/*
 * Conceals memory from core dumps and children. The host may keep a page from those at any time,
 * even while it is away, so no form of any page is ever put where they would get it. Those of these
 * that return an int give 0 or a negative errno.
 */
#ifndef FALLOW_COLD_CONCEAL_H
#define FALLOW_COLD_CONCEAL_H

#include "base/data/span.h"

/* Nothing of a page may be put in @mapping unless this succeeds. */
int conceal_mapping(struct span mapping);

/* sys_grow(), and then conceal_mapping(). */
int conceal_grow(struct span *mapping, size_t size);

/*
 * For working memory, of which a child gets a blank copy, so that it needs no new mapping to put pages back. The
 * second makes such a mapping, unless there is one.
 */
int conceal_as_blank(struct span mapping);
int conceal_make_blank(struct span *mapping, size_t size);

/* Makes such a stack. It is the caller's to dispose of, even after a failure. */
int conceal_make_stack(struct span *stack);

/* Calls @work on @stack, and then clears the registers, which a core dump has too. */
void conceal_call(struct span stack, void (*work)(void *data), void *data);

#endif
