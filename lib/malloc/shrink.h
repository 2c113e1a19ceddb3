/* SPDX-License-Identifier: MIT */
/*
 * Gives up the free memory in slabs at the two times when that cannot wait for upkeep: when the heap grows in
 * spite of it, and when it shrinks with no thread to do so later.
 */
#ifndef FALLOW_MALLOC_SHRINK_H
#define FALLOW_MALLOC_SHRINK_H

#include <stdbool.h>
#include <stddef.h>

/* Hear of bytes that have left slabs or come back to them. They take no lock. */
void shrink_note_taken(size_t size);
void shrink_note_freed(size_t size);

/* A round of upkeep has seen to what was freed until now. */
void shrink_note_purge(void);

/* Whether nothing has been taken since the heap was last purged for shrinking. */
bool shrink_heap_is_shrinking(void);

/* Bytes in blocks that were in use or cached when the heap last grew. */
size_t shrink_live_bytes(void);

/* Ends a slow path. The caller holds no lock. */
void shrink_poll(void);

#endif
