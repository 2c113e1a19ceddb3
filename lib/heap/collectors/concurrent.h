/* SPDX-License-Identifier: MIT */
/*
 * Old collections that mark beside the program, by incremental update.
 *
 * A cycle begins after a young collection, when every object is old, and condemns them all. What is made or
 * promoted later counts as marked. The barrier remembers every object or slot that may have been given a white
 * reference. Each young collection scans those and its survivors anyway, and shades the white objects that it meets.
 * So just after one, every reference from a scanned object to a white one leads to an entry on the work list.
 *
 * Marking is over if, in such a pause, the work list is empty and the roots add nothing to it. No white object is
 * ever added, so that comes in the end. The same pause deals with weak references. Any evacuation
 * follows, and then sweeping.
 */
#ifndef FALLOW_HEAP_COLLECTORS_CONCURRENT_H
#define FALLOW_HEAP_COLLECTORS_CONCURRENT_H

#include "heap/heap.h"

/*
 * After each young collection, in its pause, which began at @started_at: begins, advances or ends a cycle. Returns
 * true if old objects are now to die or to move, and concurrent_do_old_work() must then follow.
 */
bool concurrent_advance(struct fallow_heap *heap, uint64_t started_at);
void concurrent_do_old_work(struct fallow_heap *heap);

/* Ends any cycle at once: gives up its marking, or finishes its sweeping. It also frees the cycles' tables. */
void concurrent_end(struct fallow_heap *heap);

/* The part of that which releases blocks, for a cycle that is not marking. Listeners hear nothing yet. */
void concurrent_sweep_rest(struct fallow_heap *heap);

#endif
