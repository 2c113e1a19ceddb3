/* SPDX-License-Identifier: MIT */
/* M_PERTURB: filling blocks as they come and go. While it is on, no thread caches any. */
#ifndef FALLOW_MALLOC_PERTURB_H
#define FALLOW_MALLOC_PERTURB_H

#include <string.h>

#include "base/compiler.h"
#include "base/threads/atomic.h"

/* Its low byte is the filler, and 0 is off. */
extern _Atomic int perturb_value;

static inline bool perturb_is_on(void)
{
	return relaxed_load(&perturb_value);
}

/* @block may be NULL. */
static inline void perturb_allocated(void *block, size_t size)
{
	if (unlikely(perturb_is_on()) && block)
		memset(block, ~relaxed_load(&perturb_value), size);
}

static inline void perturb_freed(void *block, size_t size)
{
	memset(block, relaxed_load(&perturb_value), size);
}

#endif
