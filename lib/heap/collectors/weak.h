/* SPDX-License-Identifier: MIT */
/* The weak phase: resolves ephemerons, clears weak slots, and ends the records of dead objects. */
#ifndef FALLOW_HEAP_COLLECTORS_WEAK_H
#define FALLOW_HEAP_COLLECTORS_WEAK_H

#include "gc/cycle.h"

/* It takes one slice, and keeps the order that <fallow/weak.h> promises. */
bool weak_process(struct gc_cycle *cycle, size_t budget);

/*
 * The first half of that: leaves no way to reach an unmarked object. It returns false, and clears nothing, if
 * an ephemeron has such a key, since only marking from the finalizers tells whether that is to be cleared.
 */
bool weak_cut_off_dead(struct gc_cycle *cycle);

#endif
