/* SPDX-License-Identifier: MIT */
/* Public structs that begin with their size, so that they can grow from one release to the next. */
#ifndef FALLOW_BASE_SIZED_H
#define FALLOW_BASE_SIZED_H

#include <errno.h>
#include <string.h>

#include "base/compiler.h"

/* Larger than any such struct will be: a size past this was never set. */
#define SIZED_MAX (4 * KIB)

/* Copies as much of @ours as the caller's struct holds, and zeroes any more that it has. */
static inline int sized_copy_out(size_t *theirs, const size_t *ours)
{
	size_t size = theirs ? *theirs : 0;

	if (size <= sizeof(size) || size > SIZED_MAX)
		return -EINVAL;
	memset(theirs, 0, size);
	memcpy(theirs, ours, size_min(size, *ours));
	*theirs = size;
	return 0;
}

#endif
