/* SPDX-License-Identifier: MIT */
/*
 * Pins: pages that stay, because the kernel uses them where it would not wait for them. It does so with a robust or
 * priority-inheriting mutex, and with the C library's record of a thread. All of these need cold_ranges_lock.
 */
#ifndef FALLOW_COLD_PINS_H
#define FALLOW_COLD_PINS_H

#include <pthread.h>

#include "cold/pageset.h"

/* The C library's record of a thread is shorter than this. */
#define PINS_THREAD_SIZE (3 * KIB)

/* Each page counts its pins. If there is no memory for one, every page is pinned from then on. */
void pins_add(struct span bytes);
void pins_remove(struct span bytes);

/* For good, since nothing says when its stack is given up. */
void pins_add_thread(pthread_t thread);

/* Visits every thread that has been pinned. Its record may have been unmapped. */
void pins_visit_threads(void (*visit)(const char *record));

/* Takes the pinned pages out of the sets of the unit at @unit. */
void pins_exclude(struct pagesets *pages, char *unit);

#endif
