/* SPDX-License-Identifier: MIT */
/*
 * Moves used pages to new addresses for a thread of the host's, which has no userfaultfd of its own. That
 * thread waits: a move that came late could land on pages which the program had since discarded.
 */
#ifndef FALLOW_UFFD_RECYCLER_H
#define FALLOW_UFFD_RECYCLER_H

#include "uffd/mover.h"

#define RECYCLER_UNITS_MAX 32

struct recycling {
	char *to;			/* the first of @count empty units */
	char *from[RECYCLER_UNITS_MAX]; /* a unit for each */
	size_t count;

	/* The outcome. */
	size_t moved;	 /* the first this many of @from are empty now */
	bool is_stained; /* the unit after those at @to may have some pages too */
};

/* Whether recycler_move() is worth trying. */
bool recycler_is_ready(void);

/* Returns at once if the pager is slow to begin. One thread at a time may call it. */
void recycler_move(struct recycling *recycling);

/* On the pager's thread. */
void recycler_serve(const struct mover *mover);

void recycler_reset_in_child(void);

#endif
