/* SPDX-License-Identifier: MIT */
/* Writes pages in mprotect mode. Everything here needs the space's lock. */
#ifndef FALLOW_CODE_TOGGLE_H
#define FALLOW_CODE_TOGGLE_H

#include "code/space.h"

/* Puts @image at @code, which starts empty pages, and traps after it. @image has room for those. */
int toggle_supply(struct fallow_code_space *space, struct span code, char *image);

/* Makes @pages, which no thread is running, writable; and fills the holes in them with traps. */
int toggle_open(struct fallow_code_space *space, struct span pages);

/* Aborts if the code on them cannot be made executable again. */
void toggle_close(struct span pages);

/* Fills empty @pages with traps, if it can. */
void toggle_wipe(struct fallow_code_space *space, struct span pages);

/* Closes the userfaultfd without using it: in a child, it would act on the parent. */
void toggle_forget_copier(struct fallow_code_space *space);

#endif
