/* SPDX-License-Identifier: MIT */
/*
 * The work of concurrent marking, which any number of threads do in slices: background markers, threads that
 * allocate, and the thread that has stopped the heap. A slice takes some entries, scans for a while, and gives back
 * what is left. Between slices no tracer holds anything, so a young collection never waits for a marker.
 */
#ifndef FALLOW_HEAP_COLLECTORS_MARKING_H
#define FALLOW_HEAP_COLLECTORS_MARKING_H

#include "heap/collectors/tracer.h"

void marking_init(struct marking *marking);

/* Runs one slice while the heap is not stopped. Returns false if there was none to be had. */
bool marking_slice(struct fallow_heap *heap);

/* The rest are for a heap that is stopped. */

/* Takes over all that @tracer has found or pushed. Returns false if anything has been lost, by now. */
bool marking_accept(struct tracer *tracer);

/*
 * Runs slices, at least one, until @deadline. Returns true if nothing is left then, not even in another thread's
 * slice, and nothing has been lost. No other thread begins a slice from then until marking_resume().
 */
bool marking_drain(struct tracer *tracer, uint64_t deadline);
void marking_resume(struct fallow_heap *heap);

/* Waits for the slices that are under way, and lets no other begin until then or the cycle's end. */
void marking_hold(struct marking *marking);

/* From now on, the weak list is thinned out whenever nothing else is left to do. */
void marking_allow_passes(struct marking *marking);

/* Stops the background, and drops all that is left. */
void marking_end(struct fallow_heap *heap);

/* Between cycles: frees the lists and tracers that were kept for the next. */
void marking_trim(struct fallow_heap *heap);

#endif
