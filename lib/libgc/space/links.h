/* SPDX-License-Identifier: MIT */
/* Weak links: words, anywhere, that are cleared when a cell dies. */
#ifndef FALLOW_LIBGC_SPACE_LINKS_H
#define FALLOW_LIBGC_SPACE_LINKS_H

#include "libgc/space/cells.h"

/* Clears and forgets the links whose targets are white. */
void links_clear(enum link_kind which, enum fallow_collection kind);

/* Once all that lives is marked: forgets the links that lie in white cells. */
void links_forget_dead(enum fallow_collection kind);

void links_check(void);

#endif
