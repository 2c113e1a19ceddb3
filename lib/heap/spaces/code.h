/* SPDX-License-Identifier: MIT */
/* A heap's code space, and the blobs in it that objects own. */
#ifndef FALLOW_HEAP_SPACES_CODE_H
#define FALLOW_HEAP_SPACES_CODE_H

#include "code/space.h"
#include "heap/heap.h"
#include "heap/objects/visitor.h"

struct heap_code {
	struct fallow_code_space *space;
	struct list blobs;
	size_t kept;   /* bytes, by the last old collection */
	size_t proven; /* by the last one that could tell which blobs were dead */
};

static inline bool code_is_in(const struct fallow_heap *heap, const struct fallow_code_space *space)
{
	return heap->spaces.code && heap->spaces.code->space == space;
}

/* Visits the object of @heap's code that @word may return to. The heap has a code space. */
void code_visit_return_address(const struct fallow_heap *heap, struct fallow_visitor *visitor,
			       uintptr_t word);

/* At the end of a pause: lets every core see the references that have been rewritten. */
void code_publish_moves(const struct fallow_heap *heap);

/* Frees the blobs whose objects an old collection has not reached. */
void code_sweep(struct fallow_heap *heap);

/*
 * A trace callback may report a program counter, and storing one of those passes no barrier. So where any class
 * has not promised one, a concurrent cycle keeps all code. It takes a stop to free it, once enough has gathered.
 */
void code_visit_unproven(const struct fallow_heap *heap, struct fallow_visitor *visitor);
bool code_needs_stop(const struct fallow_heap *heap);

/* @code may be NULL. */
void code_destroy(struct heap_code *code);

/* Creates the space if there is none. */
int code_set_limit(struct thread *thread, size_t limit);

struct fallow_space_stats code_space_stats(const struct fallow_heap *heap);

#endif
