/* SPDX-License-Identifier: MIT */
/*
 * Tells what a collection has kept. A stray word may keep any object, so a test makes a crowd of
 * them, and demands that all live or that nearly all die.
 */
#ifndef SELFTESTS_LIBGC_WATCH_H
#define SELFTESTS_LIBGC_WATCH_H

#define GC_THREADS
#include <gc/gc.h>

#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"

#define CROWD ((size_t)200)
#define STRAYS 8

/* Returns @object, which is now watched and not kept. */
void *watch(void *object);

/* A watched object that holds a pattern and no pointer. */
void *watch_new(size_t size);
void watch_fill(void **slots, size_t count);

/* Counts the watched objects that are left, and checks their patterns. */
size_t watch_count(void);

/* The same after a full collection, and after the memory that it freed has been reused. */
size_t watch_survivors(void);

/* Allocates, dirties and drops about this much. */
void watch_churn(size_t bytes);
void watch_wipe_stack(void);

#define EXPECT_ALL_LIVE(count) EXPECT_EQ(count, watch_survivors())
#define EXPECT_NEARLY_ALL_DIE() EXPECT_LE(watch_survivors(), STRAYS)

#endif
