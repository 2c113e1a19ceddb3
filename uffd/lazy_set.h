/* SPDX-License-Identifier: MIT */
/* Keeps every lazy range right through forks, and whenever Fallow's threads must leave. */
#ifndef FALLOW_UFFD_LAZY_SET_H
#define FALLOW_UFFD_LAZY_SET_H

#include "uffd/lazy.h"

/* Has @range supplied from now on. Returns NULL, or else why not as a static phrase. */
const char *lazy_set_add(struct lazy_range *range);

/* Ends that. Returns false in the child of a raw fork, where the range is not mapped at all. */
bool lazy_set_remove(struct lazy_range *range);

#endif
