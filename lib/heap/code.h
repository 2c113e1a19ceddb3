/* SPDX-License-Identifier: MIT */
/* A heap's code space, and the blocks in it that objects own. */
#ifndef FALLOW_HEAP_CODE_H
#define FALLOW_HEAP_CODE_H

#include "heap/heap.h"

/* The object that owns the code around @address, which may be any word; or NULL. */
struct fallow_object *code_owner_at(const struct fallow_heap *heap, uintptr_t address);

/* Frees the blocks whose objects an old collection has not reached. */
void code_sweep(struct fallow_heap *heap);

void code_destroy(struct fallow_heap *heap);

/* Creates the space if there is none. */
int code_set_limit(struct thread *thread, size_t limit);

struct fallow_space_stats code_space_stats(const struct fallow_heap *heap);

#endif
