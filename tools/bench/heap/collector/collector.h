/* SPDX-License-Identifier: MIT */
/*
 * The collector that a heap workload is compiled for: Fallow, or libgc with COLLECTOR_LIBGC.
 *
 * Each back end defines struct collector_root and these inline functions:
 *
 *   collector_new(kind)                    a zeroed node or entry
 *   collector_new_array(kind, length)      zeroed references, or words that are not initialised
 *   collector_store(object, slot, value)   a store to an object that has seen an allocation since
 *   collector_push(object)                 keeps an object across allocations, and gives its root
 *   collector_get(root)                    where the object is now
 *   collector_set(&root, object)           keeps another object in its place
 *   collector_pop(root)                    drops the last root, and gives where its object is now
 *   collector_poll()                       a safepoint
 */
#ifndef BENCH_COLLECTOR_H
#define BENCH_COLLECTOR_H

#ifdef COLLECTOR_LIBGC
#include "on-libgc.h"
#else
#include "on-fallow.h"
#endif

#endif
