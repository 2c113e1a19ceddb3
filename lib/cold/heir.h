/* SPDX-License-Identifier: MIT */
/* The cold service in the child of a fork. */
#ifndef FALLOW_COLD_HEIR_H
#define FALLOW_COLD_HEIR_H

#include "cold/inherit.h"

/*
 * For a child that has inherited its parent's cold pages, and its own copies of those @fds. The first has a bare
 * thread serve them, and the second a lasting one; that one allocates. Where either fails, and in the third, every
 * page is put back at once.
 */
void heir_stand_in(const struct inherit_fds *fds);
void heir_take_over(void);
void heir_restore_child(const struct inherit_fds *fds);

/* For any other child. */
void heir_reset_in_child(void);

#endif
