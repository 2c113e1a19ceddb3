/* SPDX-License-Identifier: MIT */
/* Unmaps memory whose owner is being destroyed, and so could not retry after a failure. */
#ifndef FALLOW_BASE_KERNEL_DISPOSE_H
#define FALLOW_BASE_KERNEL_DISPOSE_H

#include "base/data/span.h"

/*
 * If the kernel refuses to unmap @mapping, its pages are freed now and its addresses by a later call.
 * It may be empty.
 */
void dispose(struct span mapping);

#endif
