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

	_Atomic unsigned int withheld; /* ranges */

	/*
	 * Another thread may fork at any moment, and its child must find the records sound. So pages only come
	 * back: none is compressed, and no range is released.
	 */
	bool is_forking;
};

extern struct registration registration;

/* These two need cold_ranges_lock. This makes a fork look at @range. */
void registration_withhold(struct cold_range *range);

/*
 * Registers the part within @area of each mapping that has any of @wanted, and leaves in @wanted what is registered.
 * It is safe to advise and take those pages until the next message is read. Even after a negative errno, the range
 * has to be released.
 */
int registration_begin(struct cold_range *range, const struct pagesets *area,
		       struct pagesets *wanted);

/* Records that @pages, as far as they are in @range, are registered; and withholds it. */
void registration_adopt(struct cold_range *range, struct span pages);

struct pagesets registration_pages(const struct cold_range *range);

/* In a child, registers what the parent had. Returns 0 or a negative errno. */
int registration_renew(struct cold_range *range);

/* An inline mremap() may have grown a registered mapping, unannounced. This gives up the part after @range. */
void registration_drop_growth(struct cold_range *range);

/* Unregisters a range that has nothing away and lets children have it, as far as the kernel allows. */
void registration_release(struct cold_range *range);

/* Delays releasing @range until a discard of several units, which is about to reach it, has finished. */
void registration_delay_release(struct cold_range *range);

/* Records that @span, in @range, has been unmapped or mapped over. Nothing of @span is away. */
void registration_note_unmapped(struct cold_range *range, struct span span);

/* Checks every range too. Returns how many bytes their entries take in the store. */
size_t registration_check(void);

#endif
