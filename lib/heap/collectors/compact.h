/* SPDX-License-Identifier: MIT */
/* Evacuates sparse blocks, after an old collection has marked and swept them. */
#ifndef FALLOW_HEAP_COLLECTORS_COMPACT_H
#define FALLOW_HEAP_COLLECTORS_COMPACT_H

#include "gc/cycle.h"

/* A slice of compacting: moves what is worth moving and there is room for. Returns whether that was the last round. */
bool compact_round(struct gc_cycle *cycle, size_t budget);

#endif
