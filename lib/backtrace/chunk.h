/* SPDX-License-Identifier: MIT */
/* The link between a backtrace's chunks, which carries the tag of their heap. */
#ifndef FALLOW_BACKTRACE_CHUNK_H
#define FALLOW_BACKTRACE_CHUNK_H

#include <fallow/backtrace.h>

#include "heap/heap.h"

static inline struct fallow_backtrace *backtrace_next(const struct fallow_backtrace *chunk)
{
	return (struct fallow_backtrace *)value_object(&heap_of_block(gc_block_of(chunk))->tagging,
						       chunk->next);
}

#endif
