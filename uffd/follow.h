/* SPDX-License-Identifier: MIT */
/* Follows large blocks that may be being written in order. For the pager's own thread. */
#ifndef FALLOW_UFFD_FOLLOW_H
#define FALLOW_UFFD_FOLLOW_H

#include "uffd/mailbox.h"

void follow_init(bool huge_pages);
void follow_add(const struct request *request);
void follow_forget(struct span span);

/* Looks at the blocks that are due. Returns when the next one is, or NEVER. */
uint64_t follow_step(void);

void follow_check(void);

#endif
