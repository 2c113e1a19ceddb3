/* SPDX-License-Identifier: MIT */
/*
 * The allowance: how much free memory may stay resident until a purge round. The rest goes back as
 * it is freed. The allowance is small if no thread would run a round once the program is idle, and
 * otherwise follows the heap's live size. A program earns more by taking the memory back again and
 * again, quickly enough for the faults to matter.
 *
 * The figures are hints, so threads may race on them.
 */
#ifndef FALLOW_REGION_ALLOWANCE_H
#define FALLOW_REGION_ALLOWANCE_H

#include "base/threads/atomic.h"
#include "region/descriptor.h"

/* Whether the dirty extents exceeded the allowance at the last allowance_review(). */
extern _Atomic bool allowance_is_exceeded;

/* Whether free memory can wait for a round: a thread will run one, or the user set a long wait. */
bool allowance_may_wait(void);

/* SIZE_MAX if the host has asked that nothing be returned. */
size_t allowance_bytes(void);

/* Call this after changing the dirty extents. */
void allowance_review(void);

/* Gives back the dirty pages that are over the allowance. Takes the pool's lock. */
void allowance_enforce(void);

/* Record free memory that has been given back, and memory that has been taken in its place. */
void allowance_note_returned(size_t size);
void allowance_note_taken(size_t size);

/* Call this in each purge round. @unneeded dirty bytes have lain idle since the last round. */
void allowance_decay(size_t unneeded);

#endif
