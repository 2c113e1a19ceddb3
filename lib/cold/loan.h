/* SPDX-License-Identifier: MIT */
/*
 * A child that reads all that it has inherited, as one does to save it, would undo what cold pages have saved. So a
 * page that comes back in a child is only "borrowed": its entry, which the parent may share, is kept. Past an
 * allowance, borrowed pages that are unchanged are dropped again. A page that keeps coming back is the child's to keep.
 */
#ifndef FALLOW_COLD_LOAN_H
#define FALLOW_COLD_LOAN_H

#include "cold/range.h"

/* As a child's service starts. There is no loan if all of its cold pages are within the allowance. */
void loan_open(void);

/* The process keeps all the pages that it has borrowed; or those of @range. */
void loan_close(void);
void loan_forgive(struct cold_range *range);

void loan_reset_in_child(void);

/* For compressed @pages that have just been put back. */
void loan_lend(struct cluster *cluster, pageset pages);

/* Whether the allowance has lately been passed, so that each page that comes back costs another its place. */
bool loan_is_tight(void);

/* Whether it is passed now. This closes the loan of a child that has come to keep as much again. */
bool loan_is_overdrawn(void);

void loan_check(void);

#endif
