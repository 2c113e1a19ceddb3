/* SPDX-License-Identifier: MIT */
/* The conservative space's lock, and the work that goes on after it has been dropped. */
#ifndef FALLOW_LIBGC_SPACE_LOCK_H
#define FALLOW_LIBGC_SPACE_LOCK_H

/*
 * A batch of cells is cleared and linked outside the lock, and until then nothing leads to them. So
 * the thread counts as a builder, from under the lock, and a collection waits for it.
 */
void cells_begin_building(void);
void cells_end_building(void);
void cells_await_builders(void);

#endif
