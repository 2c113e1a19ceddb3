/* SPDX-License-Identifier: MIT */
/*
 * A remembered set: old objects, and single slots of large ones, that may refer to young objects. Each thread of
 * a shared heap has one of its own, its store buffer, which is added to the heap's when the threads stop.
 */
#ifndef FALLOW_HEAP_ROOTS_REMEMBERED_H
#define FALLOW_HEAP_ROOTS_REMEMBERED_H

#include "base/data/vector.h"
#include "heap/objects/object.h"

#define REMEMBERED_COUNTS 16

struct remembered_slot {
	struct fallow_object *object;
	fallow_value *slot;
};

struct remembered {
	struct vector objects;
	struct vector slots; /* of struct remembered_slot */
	bool is_incomplete;  /* so the next collection must not be a young one */

	/* How often some large objects have taken the barrier's slow path since the last collection. */
	struct remembered_count {
		const struct fallow_object *object;
		size_t stores;
	} counts[REMEMBERED_COUNTS];
};

static inline struct fallow_object *remembered_object_at(const struct remembered *set, size_t index)
{
	return (struct fallow_object *)set->objects.words[index];
}

static inline size_t remembered_slot_count(const struct remembered *set)
{
	return set->slots.count * WORD / sizeof(struct remembered_slot);
}

static inline size_t remembered_count(const struct remembered *set)
{
	return set->objects.count + remembered_slot_count(set);
}

static inline struct remembered_slot *remembered_slot_at(const struct remembered *set, size_t index)
{
	return (struct remembered_slot *)set->slots.words + index;
}

/*
 * Adds @object and clears its barrier flag, so that its stores skip the barrier until the next collection. If it
 * @is_shared, only the thread that clears the flag adds it. Without memory this does neither, and returns false.
 */
bool remembered_add_object(struct remembered *set, struct fallow_object *object, bool is_shared);

/* False if the set has all the slots that it can take. */
bool remembered_add_slot(struct remembered *set, struct remembered_slot slot);

/* Counts a store to a large @object. Returns how many it has had, or fewer if others have come between. */
size_t remembered_count_store(struct remembered *set, const struct fallow_object *object);

/* Moves all that @from has into @set. */
void remembered_take(struct remembered *set, struct remembered *from);

void remembered_clear(struct remembered *set);
void remembered_free(struct remembered *set);

#endif
