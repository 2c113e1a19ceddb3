/* SPDX-License-Identifier: MIT */
/* Which pages of a range the program has written. Only Fallow's threads may ask. */
#ifndef FALLOW_UFFD_RESIDENCY_H
#define FALLOW_UFFD_RESIDENCY_H

#include "base/data/span.h"

struct residency {
	size_t written; /* bytes of pages that have been written */
	size_t reach;	/* bytes from the start to the end of the last such page */
};

int residency_read(struct span span, struct residency *residency);

/* Whether @written bytes leave few enough gaps in @size for a huge page to waste little. */
static inline bool residency_is_dense(size_t written, size_t size)
{
	return written >= size - size / 4;
}

#endif
