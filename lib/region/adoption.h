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

/* Any thread or process asks for a trim by setting the first field. The cold service writes the rest. */
struct adoption_control {
	_Atomic bool is_trim_wanted;
	_Atomic(enum adoption_state) state;
	_Atomic uint64_t trims_begun;
	_Atomic uint64_t trims_done;
	_Atomic uint64_t progress;
};

extern struct adoption_control adoption_control;

#endif
