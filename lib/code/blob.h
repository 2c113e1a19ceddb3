/* SPDX-License-Identifier: MIT */
/* Blobs of machine code: the descriptors that tile a code space, and the map from addresses to them. */
#ifndef FALLOW_CODE_BLOB_H
#define FALLOW_CODE_BLOB_H

#include <fallow/code.h>

#include "base/data/list.h"
#include "base/data/span.h"
#include "base/message.h"
#include "base/threads/atomic.h"

/* A cache line, so that writing one blob never disturbs a core that is running another. */
#define GRANULE ((size_t)64)

/* Descriptors are allocated this many at a time. */
#define BATCH_BLOBS 256

enum __attribute__((packed)) blob_state {
	BLOB_SPARE, /* an unused descriptor */
	BLOB_HOLE,
	BLOB_RUN, /* fresh pages that a scope keeps for its next blobs */
	BLOB_RESERVED,
	BLOB_ABANDONED, /* freed while its scope is open */
	BLOB_FAILED,	/* its scope could not publish it */
	BLOB_PUBLISHED,
	BLOB_OWNED, /* published, and owned by a code object */
};

struct blob {
	struct fallow_code public;
	struct fallow_code_space *space;
	struct list link; /* in a bin, a scope, a heap or the spares, according to @state */
	uint32_t number;
	uint32_t granules;
	_Atomic enum blob_state state;
	uint8_t bin; /* a hole's */
};

/*
 * Descriptors are numbered from 1 and last as long as their space, so a search without the lock can
 * always read one. The map has an entry for each granule. A blob with code has its number in all of
 * its entries, and a hole or a run only in its first and last. Other entries are 0.
 */
struct blobs {
	struct span covered;
	_Atomic uint32_t *map;
	struct blob **batches;
	size_t batch_count;
	struct list spares;
};

static inline struct blob *blob_of(const struct fallow_code *code)
{
	return container_of(code, struct blob, public);
}

static inline struct blob *blob_of_link(struct list *link)
{
	return container_of(link, struct blob, link);
}

static inline struct span blob_span(const struct blob *blob)
{
	return (struct span){ (char *)blob->public.start, blob->granules * GRANULE };
}

static inline bool blob_is_published(const struct blob *blob)
{
	/* Pairs with the release in scope_publish(). */
	return atomic_load_explicit(&blob->state, memory_order_acquire) >= BLOB_PUBLISHED;
}

int blobs_init(struct blobs *blobs, struct span covered);
void blobs_destroy(struct blobs *blobs);

/* The rest need the space's lock, except blobs_at() and blobs_find(). */

/* Ensures two spare descriptors, which is enough to cut a blob out of a hole. */
bool blobs_stock(struct blobs *blobs, struct fallow_code_space *space);

static inline _Atomic uint32_t *blobs_entry(const struct blobs *blobs, const char *address)
{
	ASSERT(span_contains(blobs->covered, address));
	return &blobs->map[(size_t)(address - blobs->covered.start) / GRANULE];
}

/* The release pairs with the acquire in blobs_at(), which goes on to read the batch's address. */
static inline void blobs_enter(const struct blobs *blobs, struct span span, enum blob_state state,
			       uint32_t number)
{
	_Atomic uint32_t *first = blobs_entry(blobs, span.start);
	const size_t last = span.size / GRANULE - 1;

	ASSERT(span.size && !(span.size % GRANULE) && !((uintptr_t)span.start % GRANULE));
	atomic_store_explicit(&first[0], number, memory_order_release);
	for (size_t i = 1; state >= BLOB_RESERVED && i < last; i++)
		atomic_store_explicit(&first[i], number, memory_order_release);
	atomic_store_explicit(&first[last], number, memory_order_release);
}

static inline void blob_set_span(struct blob *blob, struct span span)
{
	__atomic_store_n(&blob->public.start, span.start, __ATOMIC_RELAXED);
	blob->granules = (uint32_t)(span.size / GRANULE);
}

/* Takes a spare descriptor, and enters it in the map for @span. */
static inline struct blob *blobs_take(struct blobs *blobs, struct span span, enum blob_state state)
{
	struct blob *blob = blob_of_link(blobs->spares.next);

	ASSERT(!list_is_empty(&blobs->spares) && relaxed_load(&blob->state) == BLOB_SPARE);
	list_remove(&blob->link);
	blob_set_span(blob, span);
	relaxed_store(&blob->state, state);
	blobs_enter(blobs, span, state, blob->number);
	return blob;
}

/* For a hole or a run. Nothing else in the map may overlap @span. */
static inline void blobs_resize(const struct blobs *blobs, struct blob *blob, struct span span)
{
	ASSERT(relaxed_load(&blob->state) == BLOB_HOLE || relaxed_load(&blob->state) == BLOB_RUN);
	blobs_enter(blobs, blob_span(blob), BLOB_HOLE, 0);
	blob_set_span(blob, span);
	blobs_enter(blobs, span, BLOB_HOLE, blob->number);
}

/* Takes a blob out of the map, and keeps its descriptor as a spare. */
static inline void blobs_drop(struct blobs *blobs, struct blob *blob)
{
	blobs_enter(blobs, blob_span(blob), relaxed_load(&blob->state), 0);
	relaxed_store(&blob->state, BLOB_SPARE);
	list_push_front(&blobs->spares, &blob->link);
}

/* The blob that the map has at @address, or NULL. */
static inline struct blob *blobs_at(const struct blobs *blobs, const char *address)
{
	uint32_t number = 0;

	if (span_contains(blobs->covered, address))
		number = atomic_load_explicit(blobs_entry(blobs, address), memory_order_acquire);
	return number ? &blobs->batches[number / BATCH_BLOBS][number % BATCH_BLOBS] : NULL;
}

/* The published blob that has @address among its bytes, or NULL. */
struct blob *blobs_find(const struct blobs *blobs, const char *address);

#endif
