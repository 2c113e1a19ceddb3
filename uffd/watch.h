/* SPDX-License-Identifier: MIT */
/* Follows large blocks that may be being written in order. For the worker's use. */
#ifndef FALLOW_UFFD_WATCH_H
#define FALLOW_UFFD_WATCH_H

#include "base/span.h"

void watch_init(bool huge_pages);
void watch_add(struct span units, size_t written_before);
void watch_forget(struct span span);

/* Looks at the blocks that are due. Returns when the next one is, or NEVER. */
uint64_t watch_step(void);

#endif
