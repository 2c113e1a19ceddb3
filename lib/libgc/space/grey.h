/* SPDX-License-Identifier: MIT */
/*
 * The work that waits while cells are marked beside the program: marked cells that are yet to be scanned, and pages
 * whose marked cells are to be scanned again. Background markers and allocating threads take it in slices.
 * All of these are locked.
 */
#ifndef FALLOW_LIBGC_SPACE_GREY_H
#define FALLOW_LIBGC_SPACE_GREY_H

#include "libgc/space/state.h"

/* Makes room for the work, and for up to @threads background markers. False if there is no memory. */
bool grey_open(size_t threads);

/* Drops any work that is left. */
void grey_close(void);

/* These two need the background markers to be stopped. The second empties the collecting thread's tracer. */
void grey_add_pages(struct span pages);
void grey_add_stack(void);

void grey_start_markers(void);
void grey_stop_markers(void);

/* Runs slices on this thread until @deadline. Only if that is NEVER does it wait for other threads' slices. */
void grey_assist(uint64_t deadline);

enum grey_state {
	GREY_BUSY,
	GREY_EMPTY,
	GREY_LOST, /* to a fork, or for want of memory */
};

enum grey_state grey_state(void);

/* The nanoseconds that all slices have taken. */
uint64_t grey_time(void);

#endif
