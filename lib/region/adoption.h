/* SPDX-License-Identifier: MIT */
/*
 * Loans: units from which the keeper of cold pages may take pages away. The kernel tells it when their
 * pages are discarded or unmapped, so this layer goes on as ever, except that it remaps none of them.
 */
#ifndef FALLOW_REGION_ADOPTION_H
#define FALLOW_REGION_ADOPTION_H

#include "base/threads/atomic.h"
#include "region/region.h"

/* A unit is divided into this many, each with a bit that says whether any of it is away. */
#define ADOPTION_SLICES 32

/* The keeper's. It waits for no lock, so those that return a bool fail while the pool's is held. */

/*
 * Calls @found with each part of @unit that is in a region of malloc's. Units must come in rising
 * order, since *@cursor carries a long region from one to the next.
 */
bool adoption_survey(struct span unit, char **cursor, void (*found)(struct span pages, void *data),
		     void *data);

bool adoption_begin(const char *unit);
void adoption_note_away(const char *unit, uint32_t slices);
void adoption_end(const char *unit);

/* MADV_DONTNEED. Where there can be loans it is a unit at a time, which no split of a mapping cuts short. */
int adoption_discard(struct span pages);

/*
 * The host's madvise(), for a preload to call on any thread or in a signal handler: the kernel does not tell
 * the keeper of advice. It is for the advice that is heeded, returns as sys_call() does, and is in
 * lib/cold/host.c.
 */
PRIVATE_API bool fallow_cold_heeds(int advice);
PRIVATE_API long fallow_cold_madvise(void *start, size_t size, int advice);

/* This layer's own, with the pool's lock held. */

bool adoption_covers_any(struct span span);

/* Discards what is away of @span, which has been freed, so that its next user restores nothing. */
void adoption_drop(struct span span);

enum adoption_state {
	ADOPTION_UNWANTED,
	ADOPTION_IMPOSSIBLE,
	ADOPTION_UNATTENDED, /* there is no pager yet */
	ADOPTION_ATTENDED,
};

/* Where anyone, in this process or another, asks the keeper for a trim. Only it writes the rest. */
struct adoption_desk {
	_Atomic bool is_trim_wanted;
	_Atomic(enum adoption_state) state;
	_Atomic uint64_t trims_begun;
	_Atomic uint64_t trims_done;
	_Atomic uint64_t progress;
};

extern struct adoption_desk adoption_desk;

#endif
