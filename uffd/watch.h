/* SPDX-License-Identifier: MIT */
/* Follows large blocks that may be being written in order. For the worker's use. */
#ifndef FALLOW_UFFD_WATCH_H
#define FALLOW_UFFD_WATCH_H

#include "uffd/mailbox.h"

void watch_init(bool huge_pages);
void watch_add(const struct request *request);
void watch_forget(struct span span);

/* Looks at the blocks that are due. Returns when the next one is, or NEVER. */
uint64_t watch_step(void);

#endif
