/* SPDX-License-Identifier: MIT */
/*
 * A range with pages away is registered, so that a touch waits for them and every change is
 * announced. It is also withheld from children, who would find zeros there. While a change is
 * announced but unread, the kernel refuses to move or copy pages, with EAGAIN.
 */
#ifndef FALLOW_COLD_REGISTRATION_H
#define FALLOW_COLD_REGISTRATION_H

#include "cold/range.h"
#include "uffd/faults.h"

struct registration {
	struct fault_service faults;
	size_t runs;	  /* of registered ranges */
	uint64_t changes; /* how many the kernel has announced */
	bool is_ending;	  /* all are being released, which no new discard may put off */

	/* How many ranges are withheld. Once a forking thread has added its flag, that only falls. */
	_Atomic unsigned int withheld;
};

#define REGISTRATION_FORKING (1U << 31)

extern struct registration registration;

/* These two need cold_ranges_lock, and return 0 or a negative errno. This makes fork() wait for @range. */
int registration_withhold(struct cold_range *range);

/*
 * Makes it safe to advise and take pages of @range, until the next message is read. Even if it fails,
 * the range has to be released.
 */
int registration_begin(struct cold_range *range);

/* Unregisters a range that has nothing away and lets children have it, as far as the kernel allows. */
void registration_release(struct cold_range *range);

/* Delays releasing @range until a discard of several units, which is about to reach it, has finished. */
void registration_delay_release(struct cold_range *range);

/* Records that @span, in @range, has been unmapped or mapped over. Nothing of @span is away. */
void registration_note_unmapped(struct cold_range *range, struct span span);

/* Releases the pages that the host has remapped from @span to @destination. It precedes the above. */
void registration_drop_remapped(struct span span, char *destination);

/* Checks every range too. Returns how many bytes their entries take in the store. */
size_t registration_check(void);

#endif
