/* SPDX-License-Identifier: MIT */
/*
 * The atlas leads from any address to the side tables of the heap region there. A heap region is
 * called a tract, to keep it apart from the region layer's, one of which lies under each.
 */
#ifndef FALLOW_HEAP_ATLAS_H
#define FALLOW_HEAP_ATLAS_H

#include <fallow/space.h>

#include "base/threads/atomic.h"
#include "heap/object.h"
#include "region/region.h"

#define TRACT_SHIFT 18
#define TRACT_SIZE ((size_t)1 << TRACT_SHIFT)
#define TRACT_MARK_WORDS (TRACT_SIZE / WORD / 64)

/* A larger object has a tract of its own, which may run on over the places of further ones. */
#define TRACT_OBJECT_MAX (TRACT_SIZE / 3 * 2 / WORD * WORD)

#define LANDMARK_STEP (4 * KIB)
#define TRACT_LANDMARKS (TRACT_SIZE / LANDMARK_STEP)

#define ATLAS_SHEET_SHIFT 30
#define ATLAS_SHEETS ((ADDRESS_MASK >> ATLAS_SHEET_SHIFT) + 1)
#define ATLAS_SHEET_TRACTS ((size_t)1 << (ATLAS_SHEET_SHIFT - TRACT_SHIFT))

/* What a collection does with the objects that it reaches in a tract. */
enum __attribute__((packed)) tract_fate {
	TRACT_EXEMPT, /* nothing; between collections, every tract that has no young objects */
	TRACT_SHARED, /* notes who refers to them; a shared tract between shared collections */
	TRACT_MARK,   /* marks them, unless they are marked from before */
	TRACT_COPY,   /* moves them out */
	TRACT_MIXED,  /* marks those that had not been moved out when room ran short */
};

static ALWAYS_INLINE bool tract_fate_is_traced(enum tract_fate fate)
{
	return fate > TRACT_SHARED;
}

struct tract {
	struct span span;
	struct fallow_heap *heap; /* NULL where there is none */
	struct tract *first;	  /* itself, unless this is a further place under a huge object */
	union {
		struct region *region;
		struct restored *restored; /* in the snapshot space, whose places are on no list */
	};
	struct list link;   /* among all of its heap's */
	struct tract *next; /* in the nursery, or in a queue of tracts with holes */
	struct tract *next_to_move;
	char *swept;   /* in the nursery: its holes below here have been handed out */
	size_t live;   /* bytes of old objects in it, as its space's account has them */
	size_t usable; /* bytes in its larger holes, when it was last counted */
	uint64_t salt;
	uint32_t copied;     /* bytes moved out of it by this collection */
	uint32_t indexed_at; /* the heap's epoch, if its starts are up to date */
	uint32_t pinned_at;  /* likewise, if nothing may leave it */
	enum fallow_space rules;
	bool is_huge;
	bool is_charged; /* is huge, and counts against the limit of the space of its rules */
	bool is_sealed;
	bool is_tracked;
	_Atomic bool refers_to_shared;
	_Atomic bool needs_rescan; /* it has marked objects that the mark stack had no room for */
};

static inline bool tract_is_immortal(const struct tract *tract)
{
	return tract->rules == FALLOW_SPACE_READ_ONLY || tract->rules == FALLOW_SPACE_SNAPSHOT;
}

#define LEAF_SIZE (4 * KIB)
#define TRACT_LEAVES (TRACT_SIZE / LEAF_SIZE)

/* Describes a piece of a tract of headerless cells, and is all zeros elsewhere: see cells/cell.h. */
struct leaf {
	uint32_t reciprocal; /* of a cell's size, or 0 if its block has one cell */
	uint16_t granules;   /* in a cell */
	uint8_t back;	     /* leaves since its block's first */
	uint8_t kind : 6;
	uint8_t scan : 2;
};

/*
 * Both bitmaps have a bit for each word. Marks cover the whole of every old object, so a run of
 * them is a row of objects and a gap is a hole. Starts are filled in only when they are needed.
 * So are landmarks: the word of its tract at which some old object starts, at or before each step.
 */
struct atlas_sheet {
	uint64_t marks[ATLAS_SHEET_TRACTS * TRACT_MARK_WORDS];
	uint64_t starts[ATLAS_SHEET_TRACTS * TRACT_MARK_WORDS];
	uint16_t landmarks[ATLAS_SHEET_TRACTS][TRACT_LANDMARKS];
	struct leaf leaves[ATLAS_SHEET_TRACTS * TRACT_LEAVES];
	enum tract_fate fates[ATLAS_SHEET_TRACTS];
	struct tract tracts[ATLAS_SHEET_TRACTS];
};

/* A sheet is in place before any object on it is, and stays for good. */
extern struct atlas_sheet **atlas;

static ALWAYS_INLINE struct atlas_sheet *atlas_sheet(const void *address)
{
	return atlas[(uintptr_t)address >> ATLAS_SHEET_SHIFT];
}

static ALWAYS_INLINE size_t atlas_tract_index(const void *address)
{
	return ((uintptr_t)address >> TRACT_SHIFT) % ATLAS_SHEET_TRACTS;
}

static ALWAYS_INLINE size_t atlas_word_index(const void *address)
{
	return (uintptr_t)address / WORD / 64 % (ATLAS_SHEET_TRACTS * TRACT_MARK_WORDS);
}

/* These take an address that is known to be in a tract. */

static ALWAYS_INLINE struct tract *tract_of(const void *address)
{
	return &atlas_sheet(address)->tracts[atlas_tract_index(address)];
}

static ALWAYS_INLINE enum tract_fate *atlas_fate(const void *address)
{
	return &atlas_sheet(address)->fates[atlas_tract_index(address)];
}

static ALWAYS_INLINE uint64_t *atlas_marks(const void *address)
{
	return &atlas_sheet(address)->marks[atlas_word_index(address)];
}

static inline uint64_t *atlas_starts(const void *address)
{
	return &atlas_sheet(address)->starts[atlas_word_index(address)];
}

static inline uint16_t *atlas_landmarks(const void *address)
{
	return atlas_sheet(address)->landmarks[atlas_tract_index(address)];
}

/* @heap's tract around any @address, or NULL. Other heaps may be changing theirs meanwhile. */
struct tract *atlas_find(const struct fallow_heap *heap, uintptr_t address);

int atlas_open(void);

/* Makes sure that there are sheets for @span. */
int atlas_cover(struct span span);

#endif
