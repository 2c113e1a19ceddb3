/* SPDX-License-Identifier: MIT */
/*
 * Regions: runs of whole pages, each belonging to one space. This layer reserves their addresses,
 * decides how they are populated, and gives their pages back to the kernel.
 *
 * Call fork_notice() before any function here that takes the layer's lock.
 */
#ifndef FALLOW_REGION_REGION_H
#define FALLOW_REGION_REGION_H

#include "base/data/list.h"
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
 * A region's descriptor lies in a side table, at the place of its first page. The table has
 * REGION_NOTE_BYTES for each 4 KiB, so a region's owner may go on past the descriptor for as long
 * as its share of the table lasts: see region_note_size(). A region of malloc's that is not indexed
 * gets no more than REGION_BRIEF_BYTES: see struct brief.
 */
struct region {
	struct span span;
	struct list link; /* the owner's to use */
	enum region_space space;
	bool zeroed;  /* held only zeros when it was allocated */
	bool watched; /* the pager may be following it */
	bool indexed;
	bool witnessed; /* its last pages are a witness: see witness.h */
	int16_t node;	/* that its pages are meant for, or NODE_NONE if they are spread */
};

#define REGION_GRAIN_SHIFT 12
#define REGION_GRAIN ((size_t)1 << REGION_GRAIN_SHIFT)
#define REGION_NOTE_BYTES 48
#define REGION_BRIEF_BYTES 56

_Static_assert(sizeof(struct region) <= REGION_NOTE_BYTES, "a one-page region has a descriptor");

static inline size_t region_note_size(size_t size)
{
	return size / REGION_GRAIN * REGION_NOTE_BYTES;
}

/* What the map says of a page. An owner chooses what its own tags mean. */
enum region_tag {
	REGION_TAG_NONE,
	REGION_TAG_DIRTY,
	REGION_TAG_CLEAN,
	REGION_TAG_FIRST_OWNED,
};

/* The most that can be found from an interior address. */
#define REGION_INDEXED_MAX (128 * REGION_GRAIN)
#define REGION_SIZE_MAX ((size_t)1 << 46)

/* Bytes from which a region is watched by the pager, and is remapped rather than copied. */
size_t region_large_size(void);

enum region_use {
	REGION_USE_DENSE,   /* it will all be written soon, so populate it ahead */
	REGION_USE_UNKNOWN, /* populate it only as far as the program proves dense */
	REGION_USE_SPARSE, /* leave it to the kernel's faults; with @prefer_zeroed, on fresh pages */
};

struct region_request {
	size_t size;	   /* from 1 to REGION_SIZE_MAX; rounded up to pages */
	size_t block_size; /* of the blocks that it will be cut into, or 0 if it is one */
	size_t alignment;  /* a power of two up to REGION_SIZE_MAX, or 0 */
	size_t headroom;   /* bytes at its end that are for later growth */
	enum region_space space;
	enum region_use use;
	const struct target *target; /* from policy_target(); NULL for anywhere */
	uint8_t tag;
	bool indexed; /* tag every page and not only the first */
	bool prefer_zeroed;
	bool is_short_lived; /* so the gaps that it does not fit will soon join up, and are worth keeping */
	bool witnessed; /* add a witness, so that nothing the host sets on the region outlives it */
};

/* NULL if the limit or the kernel forbids it. */
struct region *region_allocate(const struct region_request *request);
void region_free(struct region *region);

/* Its size less any witness. Sizes in requests mean the same. */
size_t region_usable_size(const struct region *region);

struct region_freed {
	size_t usable_size;
	bool was_cleared; /* by its witness */
};

/*
 * Frees the region at @start unless its tag is no longer @tag, which only a program's double free
 * can bring about. Then the size is 0.
 */
struct region_freed region_free_tagged(char *start, uint8_t tag);

/* Changes the size of a region that is not indexed, and its tag, without moving it. */
bool region_resize(struct region *region, size_t size, uint8_t tag);

/* Likewise to a larger size, and gives it a witness if it has none. */
bool region_grow_witnessed(struct region *region, size_t size, uint8_t tag);

/*
 * Must come before a region with a witness is shrunk to @size. If the host may have left anything on
 * it, shrinks it now and returns true.
 */
bool region_cut_leftovers(struct region *region, size_t size);

void region_change_space(struct region *region, enum region_space space);

/* Grows a large region by remapping its pages into a new one, which it returns; or NULL. */
struct region *region_move(struct region *region, size_t size, uint8_t tag, bool witnessed);

/*
 * Grows a region that is not indexed into the dirty pages before it, and moves its contents down. Returns it
 * at its new place, or NULL.
 */
struct region *region_slide(struct region *region, size_t size, uint8_t tag, bool witnessed);

/*
 * Grows a region that is not indexed by having the pager move its pages to where it can go on growing. Returns
 * it at its new place; or NULL, as it does if a dirty extent would hold @size bytes.
 */
struct region *region_transplant(struct region *region, size_t size, uint8_t tag, bool witnessed);

/* Populates a region from @offset on, if the page before that has been written. */
void region_populate_tail(const struct region *region, size_t offset);

/* Breaks up any huge pages under @span, so that parts of them can really be freed. Takes a while. */
void region_split_huge_pages(struct span span);

/* Gives the kernel back pages inside a region, whose contents the owner no longer needs. */
bool region_return_pages(struct span pages);

/*
 * Names the one function that hears when free memory is offered back to the kernel, so that a layer
 * above can drop its tables for it. It runs on any thread, and nothing can take @piece until it returns.
 */
void region_on_reclaim(void (*hear)(struct span piece));

/* What the host has asked of malloc. All zeros leaves the layer to its own judgement. */
struct region_tuning {
	size_t trim_threshold; /* free bytes that only a trim or a limit takes away */
	size_t top_pad;	       /* likewise, and mapped ahead whenever the heap grows */
	bool trims_on_free;    /* whole units beyond both go back without waiting */
	bool drops_witnessed;  /* the pages of a region with a witness are never kept */
};

struct region_tuning region_tuning(void);
void region_tune(struct region_tuning tuning);

/* Whether the host has asked for the pool's free memory to be kept, and @more bytes besides. */
bool region_keeps(size_t more);

struct region_usage {
	size_t used;
	size_t peak_used;
	size_t idle;
	size_t reserved;
	size_t by_space[REGION_SPACE_COUNT];
};

struct region_usage region_usage(void);

/* Whether @address is one that the layer has handed out, or could. */
bool region_layer_owns(char *address);

/* The region with a tag that @address lies in, or an empty span. It must be in use, and this takes no lock. */
struct span region_search(const char *address);

/* Walks every region and free extent, and aborts at the first inconsistency. */
void region_check(void);

#endif
