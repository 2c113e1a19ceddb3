/* SPDX-License-Identifier: MIT */
/*
 * The pager, which supplies zeroed pages ahead of the program. It knows ranges, and nothing of
 * heaps. Filling, following and sampling are hints: they never wait, never change a byte, and may
 * be dropped. They may be called with the region layer's lock held.
 */
#ifndef FALLOW_UFFD_PAGER_H
#define FALLOW_UFFD_PAGER_H

#include <fallow/pager.h>

#include "uffd/load.h"
#include "uffd/mode.h"

struct recycling;
struct request;

/* The mode in effect, and why. It stands while the pager is away for want of work. */
enum fallow_pager_mode pager_mode(const char **reason);

/* A copy of pager_mode()'s answer, for other processes to read. */
struct pager_status {
	_Atomic(enum fallow_pager_mode) mode;
	const char *_Atomic reason;
};

extern struct pager_status pager_status;

/* Whether a pager_fill() now would be acted on. */
bool pager_has_time(const struct target *target);

/* Posts @request, and has the thread started if it has left. The functions below call this. */
void pager_post(const struct request *request);

/* Populates whole units that the program is about to write. */
void pager_fill(struct span units, const struct target *target);

/* No unit that overlaps @span is filled on a request made before now, unless it is under way. */
void pager_cancel_fills(struct span span);

/* Populates a few small pages, such as those of a table that describes units being filled. */
void pager_prefault(struct span pages);

/*
 * Populates untouched whole units, which are advised against huge pages, ahead of the program for
 * as long as it writes them in order. @written_before bytes leading up to them are known to be used.
 */
void pager_follow(struct span units, const struct target *target, size_t written_before);

/* Stops filling and following whatever overlaps @span. */
void pager_forget(struct span span);

/*
 * Moves used pages to new addresses, for one thread at a time. The caller waits, since a late move
 * could land on pages that the program had discarded. It moves none if the pager is slow to begin.
 */
bool pager_can_recycle(void);
void pager_recycle(struct recycling *recycling);

#define PAGER_SAMPLE_WHOLE 256U

/* Where the answer to pager_sample() arrives. It lives for as long as the process. */
struct pager_sample {
	_Atomic unsigned int answer; /* the answer plus one, or 0 if there is none */
};

/* Asks how many parts in PAGER_SAMPLE_WHOLE of @span have not been written. */
void pager_sample(struct span span, struct pager_sample *sample);

/* The answer can be taken once, when it has come. */
bool pager_take_sample(struct pager_sample *sample, unsigned int *gaps);

#endif
