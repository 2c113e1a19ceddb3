/* SPDX-License-Identifier: MIT */
/* Public structs that begin with their size, so that they can grow from one release to the next. */
#ifndef FALLOW_BASE_SIZED_H
#define FALLOW_BASE_SIZED_H

#include <errno.h>
#include <string.h>

#include "base/error.h"

/* Larger than any such struct will ever be. A size past this was never set. */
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

/* Copies the caller's struct @name over @ours, which is zeroed. Unknown fields must be zero. */
static inline int sized_copy_in(size_t *ours, const size_t *theirs, const char *name,
				struct fallow_error *error)
{
	const size_t size = theirs ? *theirs : 0, known = *ours;

	if (size < sizeof(size) || size > SIZED_MAX)
		return error_set(error, -EINVAL, "the size of struct %s has not been set", name);
	for (size_t at = known; at < size; at++) {
		if (((const char *)theirs)[at])
			return error_set(error, -E2BIG,
					 "struct %s sets a field that is newer than this library",
					 name);
	}
	memcpy(ours, theirs, size_min(size, known));
	*ours = known;
	return 0;
}

#endif
