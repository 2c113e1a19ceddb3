/* SPDX-License-Identifier: MIT */
/*
 * Lists the weak slots and ephemerons that tracing meets before it has reached their objects; and in a local
 * heap, the holders that it meets.
 *
 * Those lists last for one pause. For a concurrent cycle it also keeps a weak list, of the weak slots and keys that
 * had white objects. GC_LISTED keeps each from being on it twice. A callback's slots may be gone by the next pause,
 * so their object is listed in their place.
 */
#ifndef FALLOW_HEAP_COLLECTORS_DISCOVER_H
#define FALLOW_HEAP_COLLECTORS_DISCOVER_H

#include "heap/collectors/tracer.h"

/* What a tracer's vector of ephemerons holds. Links are indexes plus one. */
struct ephemeron {
	fallow_value *key; /* NULL once it is resolved */
	fallow_value *value;
	size_t next;
};

#define EPHEMERON_WORDS (sizeof(struct ephemeron) / WORD)

static inline struct ephemeron *discover_ephemeron_at(const struct tracer *tracer, size_t index)
{
	return (struct ephemeron *)tracer->ephemerons.words + index;
}

static inline size_t discover_ephemeron_count(const struct tracer *tracer)
{
	return tracer->ephemerons.count / EPHEMERON_WORDS;
}

/* Brings @slot up to date. Returns false if its object has not been reached. */
static inline bool discover_update(const struct fallow_visitor *visitor, fallow_value *slot)
{
	struct fallow_object *object = value_object(&visitor->tagging, *slot);
	struct fallow_object *survivor = object ? block_survivor(visitor->heap, object) : NULL;

	if (survivor && survivor != object)
		*slot = value_moved(*slot, object, survivor);
	return survivor || !object;
}

/* Records that what is being visited refers to @target, which may be NULL, if that is in the heap's shared one. */
void discover_holder(struct tracer *tracer, const struct fallow_object *target);

/* A tracer's visitor has these. Without memory to list a slot, they treat it as strong. */
void discover_weak_slot(struct fallow_visitor *visitor, fallow_value *slot);
void discover_ephemeron(struct fallow_visitor *visitor, fallow_value *key, fallow_value *value);

/* Reports a @slot of what is being visited, which holds @target, if that is in a candidate for evacuation. */
void discover_referrer(struct tracer *tracer, const fallow_value *slot,
		       const struct fallow_object *target);

/* These take an entry of the weak list. The first lists it again only if that is still needed. */
void discover_check_listed(struct tracer *tracer, uintptr_t entry);

/* Discovers its slots in this pause, and leaves it listed. */
void discover_listed(struct tracer *tracer, uintptr_t entry);

void discover_unlist(uintptr_t entry);

/* Moves a chain of ephemerons to the list of those whose keys have been reached. */
void discover_make_ready(struct tracer *tracer, size_t link);

/* Does so for the ephemerons that await @object. */
void discover_key(struct tracer *tracer, const struct fallow_object *object);

/* Takes over what another tracer has listed. */
void discover_merge(struct tracer *tracer, const struct tracer *other);

#endif
