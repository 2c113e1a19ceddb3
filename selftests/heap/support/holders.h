/* SPDX-License-Identifier: MIT */
/* Old objects of every sort in a barrier-free heap, which plain stores give young objects to. */
#ifndef SELFTESTS_HEAP_HOLDERS_H
#define SELFTESTS_HEAP_HOLDERS_H

#include "selftests/heap/support/world.h"

/* Each is the root that leads to them. */
enum {
	HOLDERS_SMALL,
	HOLDERS_NON_MOVABLE,
	HOLDERS_TRACED,
	HOLDERS_ARRAY,
	HOLDERS_HUGE,
	HOLDERS_SORTS
};

/* How often a collection has scanned one of HOLDERS_TRACED. */
extern _Atomic size_t holders_scanned;

/* Whether the kernel can track writes for the caller, found out without Fallow's help. */
bool holders_kernel_tracks(void);

/* Whether a heap should track them by default. */
bool holders_should_be_tracked(void);

/* Opens the world. */
void holders_open(void);

/* Stores @count new objects into random holders of one sort, or of each. */
void holders_write_sort(size_t sort, size_t count);
void holders_write(void);

/* Asks for a young collection and checks every holder. Return: whether it was a young one. */
bool holders_collect(void);

/* Writes and collects a few times. Every collection must be young, or every one old. */
void holders_exercise(bool young);

/* Whether a collection is young and scans no holder, if none was written since the last. */
bool holders_are_tracked(void);

#endif
