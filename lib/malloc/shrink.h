/* SPDX-License-Identifier: MIT */
/*
 * Gives up malloc's free memory: in purge rounds, for a trim, and at two times when that cannot
 * wait: when the heap grows in spite of it, and when the heap shrinks with no thread to purge.
 */
#ifndef FALLOW_MALLOC_SHRINK_H
#define FALLOW_MALLOC_SHRINK_H

/* Ends a slow path, and acts if it is one of those two times. The caller holds no lock. */
void shrink_poll(void);

#endif
