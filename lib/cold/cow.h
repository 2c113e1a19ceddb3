/* SPDX-License-Identifier: MIT */
/*
 * Copy-on-write pages. A page that a child has shared cannot be moved until it has been written, even
 * after the child has gone. The cold service unshares it by a write fault. But that replaces a page
 * which the kernel has held since before the fork, so that a read into it would be lost.
 */
#ifndef FALLOW_COLD_COW_H
#define FALLOW_COLD_COW_H

#include "base/data/span.h"

/* Before there is a heap. */
void cow_init(void);

/* For the thread that calls fork(): before it; in the child; and then on either side. */
void cow_prepare_fork(void);
void cow_reset_in_child(void);
void cow_note_fork(void);

/* Whether the process has been through a fork of any kind. */
bool cow_has_begun(void);

/* Whether no read from before a fork can be holding any of @pages. That lasts until the next fork. */
bool cow_may_unshare(struct span pages);

/* Gives each of @pages that is in memory a write fault. It waits for no page, so they may be registered. */
void cow_touch(struct span pages);

/* Whether a thread was running at the last look, so that more may be known in a moment. */
bool cow_is_in_flux(void);

void cow_check(void);

#endif
