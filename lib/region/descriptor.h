/* SPDX-License-Identifier: MIT */
/* What a region is: its descriptor, the request that makes one, and the sizes that both use. */
#ifndef FALLOW_REGION_DESCRIPTOR_H
#define FALLOW_REGION_DESCRIPTOR_H

#include "base/data/list.h"
#include "base/kernel/geometry.h"
#include "base/space.h"
#include "numa/target.h"

enum __attribute__((packed)) region_space {
	REGION_SPACE_FREE,
	REGION_SPACE_METADATA,
	REGION_SPACE_FIRST_PUBLIC, /* the rest are those of enum fallow_space */
	REGION_SPACE_MALLOC = REGION_SPACE_FIRST_PUBLIC + FALLOW_SPACE_MALLOC,
	REGION_SPACE_COUNT = REGION_SPACE_FIRST_PUBLIC + SPACE_COUNT,
};

static inline enum region_space region_space_of(enum fallow_space space)
{
	return (enum region_space)(REGION_SPACE_FIRST_PUBLIC + space);
}

/*
 * A region's descriptor lies in the descriptor table, at the entry for its first grain. The entries
 * for its other grains are unused, so the owner may extend the descriptor with its own fields, to
 * region_descriptor_room() bytes. An owner that needs no more than REGION_COMPACT_BYTES may allow a
 * compact descriptor instead, which takes less memory.
 */
struct region {
	struct span span;
	struct list link; /* for the owner's use */
	enum region_space space;
	bool zeroed;	  /* held only zeros when it was allocated */
	bool is_followed; /* the pager may have requests for its pages */
	bool indexed;	  /* every grain is tagged, so an interior address finds the descriptor */
	bool has_trailer; /* its last pages are never handed out: see taint.h */
	int16_t node;	  /* that its pages are meant for, or NODE_NONE if they are spread */
};

static inline struct region *region_of_link(struct list *link)
{
	return container_of(link, struct region, link);
}

/* The side tables have an entry for each grain, whatever the size of a page. */
#define REGION_GRAIN_SHIFT 12
#define REGION_GRAIN ((size_t)1 << REGION_GRAIN_SHIFT)
#define REGION_DESCRIPTOR_BYTES 48
#define REGION_COMPACT_BYTES 56

#define REGION_INDEXED_MAX (128 * REGION_GRAIN)
#define REGION_SIZE_MAX ((size_t)1 << 46)

_Static_assert(sizeof(struct region) <= REGION_DESCRIPTOR_BYTES, "one grain has a descriptor");

static inline size_t region_descriptor_room(size_t size)
{
	return size / REGION_GRAIN * REGION_DESCRIPTOR_BYTES;
}

/* From this size the pager follows a region as it is written, and realloc remaps it. */
static inline size_t region_large_size(void)
{
	return 2 * geometry_unit();
}

/* Two pages, as glibc's header leaves a spare page after a block, which a host may round into. */
static inline size_t region_trailer_size(void)
{
	return 2 * geometry_page();
}

static inline size_t region_span_size(size_t usable_size, bool has_trailer)
{
	return align_up(usable_size, geometry_page()) + (has_trailer ? region_trailer_size() : 0);
}

/* Leaves out the trailer, as every size that a caller passes in does. */
static inline size_t region_usable_size(const struct region *region)
{
	return region->span.size - region_span_size(0, region->has_trailer);
}

/* What the map says of a grain. An owner chooses what its own tags mean. */
enum region_tag {
	REGION_TAG_NONE,
	REGION_TAG_DIRTY,
	REGION_TAG_CLEAN,
	REGION_TAG_PLAIN, /* the start of a region of a public space, whose owner has no tags */
	REGION_TAG_FIRST_OWNED,
};

enum region_use {
	REGION_USE_DENSE,   /* it will all be written soon, so populate it ahead */
	REGION_USE_UNKNOWN, /* populate it only as far as the program proves dense */
	REGION_USE_SPARSE,  /* leave it to faults; with @prefer_zeroed, on fresh pages */
};

struct region_request {
	size_t size;	   /* from 1 to REGION_SIZE_MAX; rounded up to pages */
	size_t block_size; /* of the blocks that it will be cut into, or 0 if it is one block */
	size_t alignment;  /* a power of two up to REGION_SIZE_MAX, or 0 */
	size_t headroom;   /* bytes at its end that are for later growth */
	enum region_space space;
	enum region_use use;
	const struct target *target; /* from policy_target(); NULL for anywhere */
	uint8_t tag;
	bool indexed;
	bool may_be_compact; /* its descriptor; only if it has a tag, and is not indexed */
	bool prefer_zeroed;
	bool is_short_lived; /* dirty extents too short for it will soon merge, so keep them */
	bool has_trailer;    /* so that nothing the host sets on the region outlives it */
};

#endif
