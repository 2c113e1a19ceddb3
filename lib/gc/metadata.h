/* SPDX-License-Identifier: MIT */
/*
 * Side metadata: the tables that describe a collected heap's blocks. They lie outside the blocks, so that a
 * collection does not dirty the pages that a fork shares. A root table leads from any address to a leaf.
 */
#ifndef FALLOW_GC_METADATA_H
#define FALLOW_GC_METADATA_H

#include <fallow/heap.h>
#include <limits.h>

#include "base/message.h"
#include "base/threads/atomic.h"
#include "region/region.h"

#define WORD sizeof(uintptr_t)
#define ADDRESS_MASK ((uintptr_t)0xfffffffffff8)

#define GC_BLOCK_SHIFT 18
#define GC_BLOCK_SIZE ((size_t)1 << GC_BLOCK_SHIFT)
#define GC_BITMAP_WORDS (GC_BLOCK_SIZE / WORD / 64)

/* The tables divide a block into pages of this size, whatever the kernel's is. */
#define GC_PAGE_SIZE (4 * KIB)
#define GC_BLOCK_PAGES (GC_BLOCK_SIZE / GC_PAGE_SIZE)

#define GC_LEAF_SHIFT 29
#define GC_LEAVES ((ADDRESS_MASK >> GC_LEAF_SHIFT) + 1)
#define GC_LEAF_BLOCKS ((size_t)1 << (GC_LEAF_SHIFT - GC_BLOCK_SHIFT))

/* The age of a block's objects. It lasts from one collection to the next. */
enum __attribute__((packed)) gc_generation {
	GC_OLD,
	GC_MIXED, /* old objects, with young ones in the holes between them */
	GC_YOUNG,
};

/* What the collection under way does with the objects that it reaches in a block. */
enum __attribute__((packed)) gc_role {
	GC_ROLE_NONE,	  /* nothing; every block has this role between collections */
	GC_ROLE_MARK,	  /* sets their bits in GC_MARKED */
	GC_ROLE_PROMOTE,  /* makes young ones old where they are, by setting GC_ALLOCATED */
	GC_ROLE_EVACUATE, /* moves them all out */
	GC_ROLE_SPLIT,	  /* some have moved out, and GC_ALLOCATED has those that stay */
};

/*
 * Each has a bit for every word. The first two cover whole objects, so a gap in them is a hole. A huge
 * object has no bits, since they would take two pages.
 */
enum gc_bitmap {
	GC_ALLOCATED, /* old objects that may die, and room that has been handed out for them */
	GC_MARKED,    /* what the old collection under way has reached; and immortal blocks */
	GC_STARTS,    /* the first word of each object, filled in only when it is needed */
	GC_LISTED,    /* the weak slots that concurrent marking has on its list */
	GC_BITMAPS,
};

/* One heap's blocks. */
struct gc_blocks {
	struct list all;
	size_t committed;
	size_t peak;
	_Atomic bool has_overflowed; /* some block has bits in @overflow */
};

/*
 * A huge block holds one object, and may be of any length. It has a descriptor for each GC_BLOCK_SIZE of it.
 * The later ones have only @owner and @first.
 */
struct gc_block {
	struct span span;
	struct gc_blocks *owner; /* NULL where there is no block */
	struct gc_block *first;
	union {
		struct region *region;
		struct restored *restored; /* in the snapshot space, whose blocks are on no list */
	};
	struct list link;
	size_t live;		   /* bytes that its space's account has as used */
	_Atomic uint64_t overflow; /* a bit for each page with marked objects yet to be scanned */
	enum fallow_space space;   /* that its objects were allocated in, or promoted to */
	bool is_huge;
	bool is_tracked; /* see written.h */

	/* The rest are the precise heap's. */
	bool is_sealed;
	bool is_in_huge_space;
	_Atomic bool refers_to_shared;
	_Atomic bool is_reached; /* it is huge, and the cycle under way has reached its object */
	struct gc_block *next;	 /* in the nursery, or in a queue of blocks with holes */
	struct gc_block *next_to_move;
	char *swept; /* in the nursery, or if read-only: the holes below here have been handed out */
	size_t usable; /* bytes in its larger holes, when it was last counted */
	uint64_t salt;
	struct table *_Atomic
		hashes; /* from an address to the hash that an object there has had to give up; or NULL */
	_Atomic uint32_t copied; /* bytes that this collection has moved out of it */
	uint32_t indexed_at;	 /* the heap's epoch, if its GC_STARTS are up to date */
	uint32_t pinned_at;	 /* the heap's epoch, if no object may leave it */
	bool is_charged; /* it is in the huge space, and counts against the limit of @space too */
};

/* Describes a page of objects that have no headers, and is all zeros elsewhere. */
struct gc_page {
	_Alignas(uint64_t) uint32_t
		reciprocal; /* of an object's size, or 0 if its slab has one object */
	uint16_t granules;  /* in an object */
	uint8_t back;	    /* pages since its slab's first */
	uint8_t kind : 6;
	uint8_t scan : 2;
};

struct gc_leaf {
	uint64_t bitmaps[GC_BITMAPS][GC_LEAF_BLOCKS * GC_BITMAP_WORDS];
	/* The crossing map: a word of the block at which an old object starts, at or before each page. */
	uint16_t crossings[GC_LEAF_BLOCKS][GC_BLOCK_PAGES];
	struct gc_page pages[GC_LEAF_BLOCKS * GC_BLOCK_PAGES];
	enum gc_generation generations[GC_LEAF_BLOCKS];
	enum gc_role roles[GC_LEAF_BLOCKS];
	_Atomic uintptr_t cohorts[GC_LEAF_BLOCKS];   /* see heap/spaces/cohort.h; or 0 */
	_Atomic uint16_t candidates[GC_LEAF_BLOCKS]; /* see heap/spaces/candidates.h; or 0 */
	bool is_shared[GC_LEAF_BLOCKS]; /* local heaps must remember their references to it */
	struct gc_block blocks[GC_LEAF_BLOCKS];
};

/* A leaf is in place before any block in it is, and stays for good. */
extern struct gc_leaf **gc_leaves;

static ALWAYS_INLINE size_t gc_block_index(const void *address)
{
	return ((uintptr_t)address >> GC_BLOCK_SHIFT) % GC_LEAF_BLOCKS;
}

static ALWAYS_INLINE size_t gc_bitmap_index(const void *address)
{
	return (uintptr_t)address / WORD / 64 % (GC_LEAF_BLOCKS * GC_BITMAP_WORDS);
}

/* These take an address that is known to be in a block. */

static ALWAYS_INLINE struct gc_leaf *gc_leaf_of(const void *address)
{
	return gc_leaves[(uintptr_t)address >> GC_LEAF_SHIFT];
}

static ALWAYS_INLINE struct gc_block *gc_block_of(const void *address)
{
	return &gc_leaf_of(address)->blocks[gc_block_index(address)];
}

static ALWAYS_INLINE enum gc_generation *gc_generation_of(const void *address)
{
	return &gc_leaf_of(address)->generations[gc_block_index(address)];
}

static ALWAYS_INLINE enum gc_role *gc_role_of(const void *address)
{
	return &gc_leaf_of(address)->roles[gc_block_index(address)];
}

static ALWAYS_INLINE _Atomic uintptr_t *gc_cohort_of(const void *address)
{
	return &gc_leaf_of(address)->cohorts[gc_block_index(address)];
}

static ALWAYS_INLINE _Atomic uint16_t *gc_candidate_of(const void *address)
{
	return &gc_leaf_of(address)->candidates[gc_block_index(address)];
}

static ALWAYS_INLINE bool *gc_is_shared_of(const void *address)
{
	return &gc_leaf_of(address)->is_shared[gc_block_index(address)];
}

static ALWAYS_INLINE uint64_t *gc_bitmap_of(enum gc_bitmap bitmap, const void *address)
{
	return &gc_leaf_of(address)->bitmaps[bitmap][gc_bitmap_index(address)];
}

static inline uint16_t *gc_crossings_of(const void *address)
{
	return gc_leaf_of(address)->crossings[gc_block_index(address)];
}

/* The leaf for any @address, or NULL. */
struct gc_leaf *gc_metadata_find(uintptr_t address);

/* The block of any heap around any @address, or NULL. The answer is of use only if that block cannot come or go meanwhile. */
struct gc_block *gc_metadata_find_block(uintptr_t address);

/* Make sure that there is a root table, and that there are leaves for @span. Both return 0 or a negative errno. */
int gc_metadata_open(void);
int gc_metadata_cover(struct span span);

/* Gives memory at once to the descriptors of the blocks in @span, which is faster than faults. */
void gc_metadata_populate(struct span span);

/* Returns the memory under the bits of @blocks, which lie in one leaf. Nothing may need those bits. */
void gc_metadata_discard_bits(enum gc_bitmap bitmap, struct span blocks);

#endif
