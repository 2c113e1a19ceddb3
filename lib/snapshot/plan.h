/* SPDX-License-Identifier: MIT */
/* A plan: which objects a snapshot will have, and where in its image each goes. */
#ifndef FALLOW_SNAPSHOT_PLAN_H
#define FALLOW_SNAPSHOT_PLAN_H

#include "heap/heap.h"
#include "heap/objects/visitor.h"

#define PLAN_ABSENT SIZE_MAX

struct plan {
	struct fallow_visitor visitor;
	struct vector objects; /* in the order of their offsets */
	struct vector classes; /* in the order in which they were met */
	struct table class_indexes;
	size_t size;

	/* From the start of each heap block to an array of offsets, in words and plus one. */
	struct table offsets;
	uintptr_t last_block;
	uint32_t *last_offsets;

	struct vector stack;
	struct table awaited;  /* from an ephemeron's key to the last of its entries in @waiting */
	struct vector waiting; /* pairs of a value and the entry before, plus one */
	const struct fallow_object *holder;
	struct fallow_error fault;
};

/* An object's header as it is saved. A sealed object cannot say whether its hash has been asked for. */
static inline uintptr_t plan_header(const struct fallow_object *object)
{
	return object_header(object) | (gc_block_of(object)->is_sealed ? HEADER_HASHED : 0);
}

/* @heap is stopped for as long as the plan is used. */
void plan_init(struct plan *plan, struct fallow_heap *heap);
void plan_free(struct plan *plan);

/* Adds all that @value reaches. The first fault sticks, and is returned from then on. */
int plan_add(struct plan *plan, fallow_value value);

/* Adds the classes whose objects are in the plan, though no instance is. */
int plan_finish(struct plan *plan);

/* One by which an address outside the heaps passes for an object's. */
static inline struct tagging plan_blind_tagging(const struct plan *plan)
{
	struct tagging tagging = plan->visitor.tagging;

	tagging.refers_outside = false;
	return tagging;
}

/* The heap's object that a plain @address leads to, or NULL. */
const struct fallow_object *plan_find_object(const struct plan *plan, uintptr_t address,
					     enum pointer_kind kind);

/* Where @object goes, or PLAN_ABSENT. */
size_t plan_offset(struct plan *plan, const struct fallow_object *object);

#endif
