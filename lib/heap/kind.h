/* SPDX-License-Identifier: MIT */
/* The kinds of heap. All that differs among them is in this table. */
#ifndef FALLOW_HEAP_KIND_H
#define FALLOW_HEAP_KIND_H

#include <fallow/heap.h>

#include "gc/metadata.h"
#include "heap/objects/object.h"

struct heap_kind {
	/* Any number of threads attach. They lock the heap, and a collection stops their world. */
	bool has_many_threads;
	/* How it learns of old objects that refer to young ones: by one or the other. */
	uintptr_t barrier_flag; /* HEADER_BARRIER or 0 */
	bool tracks_writes;

	/* A thread's allocation buffers double from the first size to the second. */
	size_t buffer_least;
	size_t buffer_most;
};

static inline struct heap_kind heap_kind_for(const struct fallow_heap_options *options)
{
	static const struct heap_kind local = { false, HEADER_BARRIER, false, 16 * KIB, 16 * KIB };
	static const struct heap_kind barrier_free = { false, 0, true, 16 * KIB, 16 * KIB };
	/* Its threads take buffers in turn, so the rest of one can seldom be given back. */
	static const struct heap_kind shared = { true, HEADER_BARRIER, false, KIB, GC_BLOCK_SIZE };

	return options->is_shared ? shared : options->barrier_free ? barrier_free : local;
}

#endif
