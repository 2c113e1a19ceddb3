/* SPDX-License-Identifier: MIT */
/* The weak phase: resolves ephemerons, clears weak slots, and ends the records of dead objects. */
#ifndef FALLOW_HEAP_COLLECTORS_WEAK_H
#define FALLOW_HEAP_COLLECTORS_WEAK_H

#include "gc/cycle.h"

/* It takes one slice, and keeps the order that <fallow/weak.h> promises. */
bool weak_process(struct gc_cycle *cycle, size_t budget);

#endif
