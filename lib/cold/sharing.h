/* SPDX-License-Identifier: MIT */
/*
 * A page that a child has shared cannot be moved until it has been written, even after the child has gone. The
 * keeper claims it by a write fault. But that replaces a page which has been held since before the fork.
 */
#ifndef FALLOW_COLD_SHARING_H
#define FALLOW_COLD_SHARING_H

#include "base/data/span.h"

/* Before there is a heap. */
void sharing_init(void);

/* For the thread that has called fork(), on either side. */
void sharing_note_fork(void);

/* Whether the process has been through a fork of any kind. */
bool sharing_has_begun(void);

/* Whether no read from before a fork can be holding any of @pages. That lasts until the next fork. */
bool sharing_may_claim(struct span pages);

#endif
