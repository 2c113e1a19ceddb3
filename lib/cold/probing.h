/* SPDX-License-Identifier: MIT */
/* Begins a probe of one unit, for whoever has chosen its pages. */
#ifndef FALLOW_COLD_PROBING_H
#define FALLOW_COLD_PROBING_H

#include "cold/quarantine.h"

/* As quarantine_fill(), and all that must surround it. Returns false if another thread was in the way. */
bool probing_begin(char *unit, const struct scope_unit *wanted, const struct presence *presence);

/*
 * Moves back the pages that may be held, before the host is likely to have locked or protected
 * their place. Returns false if some are left.
 */
bool probing_return_held(struct cold_range *range);

#endif
