/* SPDX-License-Identifier: MIT */
/*
 * Finds and removes taint: a file, protection, key, lock, policy, registration or advice that the
 * host has put on a block and left there when it freed the block.
 *
 * Whatever the host sets on a range splits the mapping at the range's ends. So a region may end in
 * a trailer, pages that are never handed out, and is untainted while it is one mapping with them.
 * Pages that may be tainted are scrubbed, by mapping them afresh, before anyone else gets them.
 */
#ifndef FALLOW_REGION_TAINT_H
#define FALLOW_REGION_TAINT_H

#include "region/descriptor.h"

enum taint {
	TAINT_UNKNOWN, /* the region has no trailer, or has not been examined */
	TAINT_NONE,
	TAINT_SUSPECTED,
};

/*
 * Makes system calls, and takes the pool's lock. Guard markers split no mapping, so an answer of
 * TAINT_NONE also means that any have been removed from @given_up, a part of the region.
 */
enum taint taint_examine(const struct region *region, struct span given_up);

/* Whether every region with a trailer will be suspected from now on. */
bool taint_is_always_suspected(void);

/* The host is putting pages into a pipe, which would show whatever their next owner writes. */
PRIVATE_API void fallow_taint_note_splice(void);

/* Lets a region with a trailer be copied in spite of guard markers, as glibc's mremap() would. */
void taint_remove_guards(const struct region *region);

/* Keeps @span, which has no tags, out of use until taint_scrub_held(). */
void taint_hold(struct span span);

/* Frees all that is held, but for what the kernel refuses to map. Drops the lock for a while. */
void taint_scrub_held(void);

/* Maps zeros over @pages, which stay their owner's. Drops the lock for a while. */
int taint_scrub(struct span pages);

/* In a child, what other threads were scrubbing is held again, if the pool is @sound. */
void taint_enter_child(bool sound);

#endif
