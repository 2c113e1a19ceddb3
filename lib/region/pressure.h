/* SPDX-License-Identifier: MIT */
/* Gives up idle pages when fresh ones would take the process past its cgroup's limit. */
#ifndef FALLOW_REGION_PRESSURE_H
#define FALLOW_REGION_PRESSURE_H

#include "base/threads/lock.h"

/* Held while the cgroup's files are read, so that a new seccomp filter can wait for the reading. */
extern struct lock pressure_lock;

/* Called without the pool's lock, before the program can touch @size fresh bytes. */
void pressure_note_fresh(size_t size);

/* With cold pages on, before the host maps @size bytes itself: may wait until some have been evicted. */
void pressure_note_mapping(size_t size);

#endif
