/* SPDX-License-Identifier: MIT */
/*
 * Premarking: marking beside the program, for a collection that would not fit the pause goal.
 *
 * Such a collection is made in *tries*. A try stops the threads and marks from the roots as any collection does,
 * but gives up at a deadline and keeps its marks. Writes to all blocks are then tracked, and marking goes on while
 * the program runs. Each *round* rescans the pages that were written during the one before. Once a round is short,
 * the next try has only the roots and a few pages to look at, and completes the collection.
 *
 * New cells are white, and no slab is freed until the end. All of these are locked.
 */
#ifndef FALLOW_LIBGC_SPACE_PREMARK_H
#define FALLOW_LIBGC_SPACE_PREMARK_H

#include "libgc/space/state.h"

/* Whether FALLOW_STRESS and FALLOW_PAUSE ask for every collection to be made so. */
bool premark_is_stressed(void);

/* Whether the next collection is too long for one pause; and whether it should begin before @size more bytes are taken. */
bool premark_is_needed(void);
bool premark_is_due(size_t size);

/* Makes ready for a first try. False if the collection must be made in one pause after all. */
bool premark_prepare(void);

/* How long the next try may mark for; or NEVER. */
uint64_t premark_allowance(void);

/* After a try of @kind that began at @started_at and has given up: marking goes on beside the program. */
void premark_go_on(enum fallow_collection kind, uint64_t started_at);

enum premark_need {
	PREMARK_NEEDS_NOTHING,
	PREMARK_NEEDS_TRY,
	PREMARK_NEEDS_END, /* the room has run out */
};

/* Does the calling thread's share of the work, or as much as fits a pause if it @is_idle. */
enum premark_need premark_step(bool is_idle);

/* Whether the program has used up the overshoot. */
bool premark_is_overdue(void);

/* The program cannot wait: does all that can be done before the next try, and lets that take as long as it needs. */
void premark_hurry(void);

/* Before a try: stops the background markers. Returns whether their marks can be built on. */
bool premark_resume(void);

/* What premarking has added to a collection. */
struct premark_bill {
	uint64_t time;
	uint64_t last_pause;
	size_t written_pages;
	size_t allocated;
};

/* Once any collection has marked all, in a last pause of @pause. */
struct premark_bill premark_end(uint64_t pause);

/* Once that has been swept: decides whether the next few are premarked. */
void premark_review(const struct premark_bill *bill);

/* Gives up any premarking. Every cell then counts as marked, and the next collection is a full one. */
void premark_abandon(void);

#endif
