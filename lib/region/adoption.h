/* SPDX-License-Identifier: MIT */
/*
 * Adopted ranges: units from which the cold service may take pages away. The kernel tells it when their
 * pages are discarded or unmapped, so this layer goes on as ever, except that it remaps none of them.
 */
#ifndef FALLOW_REGION_ADOPTION_H
#define FALLOW_REGION_ADOPTION_H

#include "base/data/span.h"
#include "base/threads/atomic.h"

/* A unit is divided into this many, each with a bit that says whether any of it is away. */
#define ADOPTION_SLICES 32

/* For the cold service. Only the first needs the pool's lock. */
void adoption_begin(const char *unit);
void adoption_note_away(const char *unit, uint32_t slices);
void adoption_end(const char *unit);

/* MADV_DONTNEED. With cold pages on it goes a unit at a time, which no split of a mapping cuts short. */
int adoption_discard(struct span pages);

/* These two are this layer's own, with the pool's lock held. */
bool adoption_covers_any(struct span span);

/* Discards what is away of @span, which has been freed, so that its next user restores nothing. */
void adoption_drop(struct span span);

enum adoption_state {
	ADOPTION_UNWANTED,
	ADOPTION_IMPOSSIBLE,
	ADOPTION_STOPPED, /* the cold service has no thread at present */
	ADOPTION_RUNNING,
};

/* Why no page can go cold. See cold/obstacle.h. */
enum adoption_obstacle {
	ADOPTION_NO_OBSTACLE,
	ADOPTION_PAGER_RULED_OUT,
	ADOPTION_NO_RIGHT,
	ADOPTION_RIGHT_GIVEN_UP,
	ADOPTION_OLD_KERNEL,
	ADOPTION_UNSAFE_WITH_SWAP,
	ADOPTION_FILTERED,
	ADOPTION_NO_LIBRARY,
	ADOPTION_NO_PROC,
	ADOPTION_NO_RESOURCES,
	ADOPTION_HOLDS_UNSEEN,
	ADOPTION_THREADS_ABSENT,
};

/* Why a trim has left a page that could have gone cold. */
enum __attribute__((packed)) adoption_stay {
	ADOPTION_STAY_HELD, /* or pinned, locked or protected */
	ADOPTION_STAY_IN_USE,
	ADOPTION_STAY_INCOMPRESSIBLE,
	ADOPTION_STAY_SHARED,
	ADOPTION_STAY_COUNT,
};

/* Near a cgroup's limit, an allocating thread waits for the cold service to make up to this much room. */
#define ADOPTION_ROOM_MAX (14 * MIB)

/* Any thread or process asks for a trim by setting the first field. The cold service writes all but that and the last. */
struct adoption_control {
	_Atomic bool is_trim_wanted;
	_Atomic(enum adoption_state) state;
	_Atomic(enum adoption_obstacle) obstacle;
	_Atomic uint64_t staying[ADOPTION_STAY_COUNT]; /* bytes, after the last trim */
	_Atomic uint64_t trims_begun;
	_Atomic uint64_t trims_done;
	_Atomic uint64_t progress;
	_Atomic uint64_t fruitless_rounds; /* under the highest pressure */
	_Atomic unsigned int waiters;	   /* for room */
};

extern struct adoption_control adoption_control;

#endif
