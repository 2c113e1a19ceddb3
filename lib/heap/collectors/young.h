/* SPDX-License-Identifier: MIT */
/* Young collections. Each promotes every survivor, and so leaves no young object. */
#ifndef FALLOW_HEAP_COLLECTORS_YOUNG_H
#define FALLOW_HEAP_COLLECTORS_YOUNG_H

#include "gc/cycle.h"

extern const struct gc_collector young_collector;

#endif
