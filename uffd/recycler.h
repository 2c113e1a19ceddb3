/* SPDX-License-Identifier: MIT */
/*
 * Moves used pages to new addresses for a thread of the host's, which has no userfaultfd of its own. That
 * thread waits: a move that came late could land on pages which the program had since discarded.
 */
#ifndef FALLOW_UFFD_RECYCLER_H
#define FALLOW_UFFD_RECYCLER_H

#include "uffd/mover.h"

#define RECYCLER_SOURCES_MAX 32

struct recycling {
	struct span to;				/* has no pages */
	struct span from[RECYCLER_SOURCES_MAX]; /* as many bytes in all */
	size_t count;

	size_t moved; /* the outcome: this many bytes from the start of both */
};

/* Whether recycler_move() is worth trying. */
bool recycler_is_ready(void);

/* Returns at once if the pager is slow to begin. One thread at a time may call it. */
void recycler_move(struct recycling *recycling);

/* On the pager's thread. */
void recycler_serve(const struct mover *mover);

void recycler_reset_in_child(void);

#endif
