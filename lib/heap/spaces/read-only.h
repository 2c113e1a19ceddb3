/* SPDX-License-Identifier: MIT */
/*
 * Read-only blocks. Nothing in one dies, so it has no GC_ALLOCATED bits: its objects lie in one row, up to @swept.
 * It is marked all over, so that no marking need ask whether an object is in one. A small heap saves that page
 * of marks between its old collections.
 */
#ifndef FALLOW_HEAP_SPACES_READ_ONLY_H
#define FALLOW_HEAP_SPACES_READ_ONLY_H

#include "heap/heap.h"

void read_only_add_block(struct fallow_heap *heap, const struct gc_block *block);
void read_only_unmark_block(const struct gc_block *block);

/* Before any marking of old objects, and after one that was not concurrent. */
void read_only_begin_marking(struct fallow_heap *heap);
void read_only_end_marking(struct fallow_heap *heap);

#endif
