/* SPDX-License-Identifier: MIT */
/* Toggles: writes to code in mprotect mode. Everything here needs the space's lock. */
#ifndef FALLOW_CODE_TOGGLE_H
#define FALLOW_CODE_TOGGLE_H

#include "code/space.h"

/* Copies @image to @code, which starts on empty pages, and pads both to a page with traps. */
int toggle_supply(struct fallow_code_space *space, struct span code, char *image);

/* Makes @pages writable, and fills the holes in them with traps. No thread may be running them. */
int toggle_open(struct fallow_code_space *space, struct span pages);

/* Makes @pages executable again, or aborts. */
void toggle_close(struct span pages);

/* Fills empty @pages with traps, if it can. */
void toggle_wipe(struct fallow_code_space *space, struct span pages);

/* Unregisters the space, and does without a copier from now on. */
void toggle_drop_copier(struct fallow_code_space *space);

/* Closes the copier without using it: in a child, it would act on the parent's memory. */
void toggle_forget_copier(struct fallow_code_space *space);

#endif
