/* SPDX-License-Identifier: MIT */
/*
 * The snapshot space. Its objects are immortal and are in no bitmap, so a collection only has to find what
 * they refer to elsewhere. It looks in the chunks that the barrier has flagged, and so loads no other.
 */
#ifndef FALLOW_HEAP_SPACES_RESTORED_H
#define FALLOW_HEAP_SPACES_RESTORED_H

#include "heap/heap.h"
#include "heap/objects/visitor.h"

#define RESTORED_CHUNK (64 * KIB)

/* The first so many bytes of every object lie in one chunk. Zeros between objects keep that so, and align them. */
#define RESTORED_WHOLE (4 * KIB)

/* What a chunk holds of an object that began before it. */
struct restored_overlap {
	uint32_t words_before;
	uint32_t bytes;
};

struct restored {
	struct span span; /* whole chunks, aligned as a block is */
	const struct restored_overlap *overlaps;
	const _Atomic bool *loaded;
	void (*close)(struct restored *restored);

	struct restored *next;
	_Atomic uint8_t *flags;
	_Atomic bool has_young;
};

/* The header flags that a restored object of @class must start with. */
uintptr_t restored_header_flags(const struct fallow_heap *heap, const struct class *class);

/* @heap is stopped. */
int restored_add(struct fallow_heap *heap, struct restored *restored);
void restored_destroy(struct fallow_heap *heap);

/* Whether a collection of @heap may meet a restored object. */
bool restored_may_be_met(struct fallow_heap *heap);

void restored_barrier(struct remembered *set, struct fallow_object *object,
		      const fallow_value *slot, const struct fallow_object *target);

/* Visits every slot that may refer to an object that a collection of this @kind could move or free. */
void restored_visit(struct fallow_heap *heap, enum fallow_collection kind,
		    struct fallow_visitor *visitor);

/* Before the remembered set is emptied. */
void restored_forget_young(struct fallow_heap *heap);

/* Visits every slot in what has been loaded, with *@holder set to its object. */
void restored_visit_loaded(struct fallow_heap *heap, struct fallow_visitor *visitor,
			   struct fallow_object **holder);

/* Whether the chunk of a @slot of @holder would be visited by a collection of this @kind. */
bool restored_is_flagged(const struct fallow_object *holder, const fallow_value *slot,
			 enum fallow_collection kind);

/* Loads everything, for as long as @visit returns true. */
bool restored_iterate(const struct fallow_heap *heap, bool (*visit)(void *object, void *data),
		      void *data);

/* The object that has @address, or NULL. */
struct fallow_object *restored_find(const struct restored *restored, const char *address);

void restored_load(const struct fallow_object *object);
size_t restored_loaded_bytes(const struct restored *restored);
struct fallow_space_stats restored_stats(const struct fallow_heap *heap);

#endif
