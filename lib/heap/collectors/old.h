/* SPDX-License-Identifier: MIT */
/* Old and full collections. They mark the whole heap where it is, and may then compact it. */
#ifndef FALLOW_HEAP_COLLECTORS_OLD_H
#define FALLOW_HEAP_COLLECTORS_OLD_H

#include "gc/cycle.h"

extern const struct gc_collector old_collector;

#endif
