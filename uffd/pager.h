/* SPDX-License-Identifier: MIT */
/*
 * The pager, as the layers above see it. It knows ranges and page sources, and nothing of heaps.
 * Filling, watching and sampling are hints: they never wait, never change a byte, and may be
 * dropped. They may be called with the region layer's lock held.
 */
#ifndef FALLOW_UFFD_PAGER_H
#define FALLOW_UFFD_PAGER_H

#include <fallow/pager.h>

#include "numa/target.h"

/*
 * Says, once, which settings cannot be honoured. It comes with the first use of the library and
 * not with its loading, or a launcher that links it would say everything a second time.
 */
PRIVATE_API void fallow_announce(void);

/* Whether a request would be acted on soon, by a thread that is there or that would be started. */
bool pager_is_at_hand(void);

/* For tests: from now on the pager fills ahead whether or not a core is free. */
PRIVATE_API void fallow_pager_never_yield(void);

/* The mode in effect, and why. It stands while the pager is away for want of work. */
enum fallow_pager_mode pager_mode(const char **reason);

/* The same, kept for other processes to read. Whatever may have changed it calls pager_publish(). */
struct pager_status {
	_Atomic(enum fallow_pager_mode) mode;
	const char *_Atomic reason;
};

extern struct pager_status pager_status;
void pager_publish(void);

/* Times a fault at @address that was heard of at @since, and has now been answered. */
void pager_time_fault(const char *address, uint64_t since);

/* Whether a pager_fill() now would be acted on. */
bool pager_has_time(const struct target *target);

/* Whether the cgroup's limit was too close, when last looked at, to hold memory in reserve. */
bool pager_memory_is_tight(void);

/* True once after it has become so. The service is asked to attend to that. */
bool pager_take_need_for_room(void);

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
void pager_watch(struct span units, const struct target *target, size_t written_before);

/* Ends whatever fills and watches overlap @span. */
void pager_forget(struct span span);

#define PAGER_SAMPLE_WHOLE 256U

/* Where the answer to pager_sample() arrives. It lives for as long as the process. */
struct pager_sample {
	_Atomic unsigned int answer; /* one more than it is, or 0 if there is none */
};

/* Asks how many parts in PAGER_SAMPLE_WHOLE of @span have not been written. */
void pager_sample(struct span span, struct pager_sample *sample);

/* The answer can be taken once, when it has come. */
bool pager_take_sample(struct pager_sample *sample, unsigned int *gaps);

#endif
