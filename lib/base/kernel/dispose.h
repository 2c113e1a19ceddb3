/* SPDX-License-Identifier: MIT */
/* Gets rid of a mapping whose owner is going, and so could not try again. */
#ifndef FALLOW_BASE_KERNEL_DISPOSE_H
#define FALLOW_BASE_KERNEL_DISPOSE_H

#include "base/data/span.h"

/* If the kernel will not unmap it now, its pages go at once and its addresses at a later call. */
void dispose(struct span mapping);

#endif
