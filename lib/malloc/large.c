/* SPDX-License-Identifier: MIT */
/* Blocks that are a region each. */
#include "malloc/large.h"

#include "base/counters.h"
#include "base/threads/atomic.h"
#include "malloc/misuse.h"
#include "malloc/threshold.h"
#include "numa/policy.h"
#include "region/reservation.h"
#include "region/sparse.h"
#include "region/witness.h"

/* A block that grows gets this share more, so that it seldom moves and the pager can run ahead. */
#define HEADROOM_SHARE 4

/* Or this share, where growing again will cost no copy. */
#define STEP_SHARE 16

/* From this size, moving a block's pages costs less than copying them. */
#define TRANSPLANT_MIN (256 * KIB)

/* The witness's pages leave room for this in the notes. */
struct large_witnessed {
	struct large large;
	size_t asked; /* by the last malloc or realloc */
};

_Static_assert(sizeof(struct large_witnessed) <= REGION_BRIEF_BYTES,
	       "it fits a brief, or two notes");

static _Atomic size_t total_bytes;

static size_t *large_asked(struct region *region)
{
	ASSERT(region->witnessed);
	return &container_of(region, struct large_witnessed, large.region)->asked;
}

struct region *large_region(const void *block)
{
	return reservation_region(reservation_of(block), block);
}

size_t large_bytes(void)
{
	return relaxed_load(&total_bytes);
}

/* Rounds @size up to its class, if it has one that threads cache. */
static uint8_t large_classify(size_t *size)
{
	size_t class;

	if (*size <= CLASS_SLAB_MAX || *size > CLASS_SIZE_MAX)
		return CLASS_LARGE;
	class = class_of(*size);
	*size = class_size(class);
	return (uint8_t) class;
}

/* A class's size is what counts. Where pages are larger than its step, the region is longer. */
static size_t large_size(size_t class, size_t region_size)
{
	return class == CLASS_LARGE ? region_size : class_size(class);
}

/* Leaves the sample and the count of bytes to the caller. */
static struct region *large_take(struct region_request request)
{
	request.size = request.size ? request.size : 1;
	request.space = REGION_SPACE_MALLOC;
	request.use = REGION_USE_UNKNOWN;
	request.target = policy_target(FALLOW_SPACE_MALLOC, NODE_NONE);
	return region_allocate(&request);
}

static void *large_make(size_t size, size_t alignment, uint8_t tag, size_t bytes_to_zero)
{
	const bool witnessed = threshold_is_reached(size, alignment);
	struct region *region = large_take((struct region_request){
		.size = size,
		.alignment = alignment,
		.tag = witnessed ? CLASS_LARGE : tag,
		.prefer_zeroed = bytes_to_zero,
		.witnessed = witnessed,
	});

	if (!region)
		return NULL;
	*large_sample(region) = (struct sample){ 0 };
	if (witnessed)
		*large_asked(region) = size;
	relaxed_add(&total_bytes,
		    large_size(witnessed ? CLASS_LARGE : tag, region_usable_size(region)));
	if (!region->zeroed)
		sparse_clear((struct span){ region->span.start, bytes_to_zero });
	return region->span.start;
}

void *large_allocate(size_t size, size_t alignment, enum large_contents contents)
{
	size_t rounded = size;
	const uint8_t tag = large_classify(&rounded);

	return large_make(rounded, alignment, tag, contents == LARGE_ZEROED ? size : 0);
}

void *large_allocate_unclassed(size_t size, size_t alignment, enum large_contents contents)
{
	return large_make(size, alignment, CLASS_LARGE, contents == LARGE_ZEROED ? size : 0);
}

void large_free(void *block, size_t class)
{
	struct region *region = large_region(block);
	const size_t asked = region->witnessed ? *large_asked(region) : 0;
	struct region_freed freed;

	if (sampler_is_on())
		sample_release(*large_sample(region));
	freed = region_free_tagged(block, (uint8_t) class);
	if (!freed.usable_size)
		misuse_double_free(block);
	relaxed_sub(&total_bytes, large_size(class, freed.usable_size));
	/* Otherwise all would be mapped afresh for ever. */
	if (freed.was_cleared || (asked && witness_is_blind()))
		threshold_note_free(asked);
}

/* The C library would have remapped one with a witness, so its threshold does not hear of this. */
static struct region *large_copy(struct region *region, struct region_request request)
{
	const struct span old = { region->span.start, region_usable_size(region) };
	struct region *grown = large_take(request);

	if (!grown)
		return NULL;
	large_prepare_to_copy(region);
	sparse_copy(grown->span.start, old);
	region_free(region);
	return grown;
}

/* Its last @headroom bytes are more than the program has asked for. */
static struct region *large_resize_exactly(struct region *region, size_t size, size_t headroom)
{
	const uint8_t class = large_classify(&size);
	const bool grows = size > region_usable_size(region);
	/* As in the C library, a block that has once reached the threshold counts as such at any size. */
	const bool witnessed = region->witnessed || (grows && threshold_is_reached(size, 0));
	const uint8_t tag = witnessed ? CLASS_LARGE : class;
	struct region *slid;

	if (grows && witnessed ? region_grow_witnessed(region, size, tag) :
				 region_resize(region, size, tag))
		return region;
	if (region->span.size >= region_large_size())
		return region_move(region, size, tag, witnessed);
	slid = region_slide(region, size, tag, witnessed);
	if (slid)
		return slid;
	return large_copy(region, (struct region_request){ .size = size,
							   .headroom = headroom,
							   .tag = tag,
							   .witnessed = witnessed });
}

/* For a block that grows in small steps, and has fresh pages to grow on wherever it goes. */
static struct region *large_grow_without_copying(struct region *region, size_t size)
{
	const size_t old_size = region_usable_size(region);
	const size_t stepped = size_max(size, old_size + old_size / STEP_SHARE);
	const bool witnessed = region->witnessed || threshold_is_reached(stepped, 0);
	const uint64_t fresh = counter_read(COUNTER_FRESH_BYTES);

	if (!(witnessed ? region_grow_witnessed(region, stepped, CLASS_LARGE) :
			  region_resize(region, stepped, CLASS_LARGE)))
		region = region_transplant(region, stepped, CLASS_LARGE, witnessed);
	if (region && counter_read(COUNTER_FRESH_BYTES) != fresh)
		region_populate_tail(region, old_size);
	return region;
}

void *large_resize(struct region *region, size_t old_size, size_t size)
{
	size_t roomy = size_min(old_size + old_size / HEADROOM_SHARE, REGION_SIZE_MAX);
	const struct sample sample = *large_sample(region);
	struct region *resized = NULL;
	size_t class;

	if (size <= old_size && size + size / HEADROOM_SHARE >= old_size)
		return region->span.start;
	if (size > old_size && size < roomy && old_size >= TRANSPLANT_MIN &&
	    roomy < region_large_size())
		resized = large_grow_without_copying(region, size);
	if (!resized && size > old_size && size < roomy)
		resized = large_resize_exactly(region, roomy, roomy - size);
	if (!resized)
		resized = large_resize_exactly(region, size, 0);
	if (!resized)
		return NULL;
	*large_sample(resized) = sample;
	class = reservation_entry(reservation_of(resized->span.start), resized->span.start)->tag;
	if (resized->witnessed)
		*large_asked(resized) = size;
	relaxed_add(&total_bytes, large_size(class, region_usable_size(resized)) - old_size);
	return resized->span.start;
}

bool large_cut_leftovers(struct region *region, size_t size)
{
	const size_t old_size = region_usable_size(region);
	bool shrinks;

	if (!region->witnessed || size > old_size)
		return false;
	shrinks = align_up(size, geometry_page()) < *large_asked(region);
	*large_asked(region) = size;
	if (!shrinks || !region_cut_leftovers(region, size))
		return false;
	relaxed_sub(&total_bytes, old_size - region_usable_size(region));
	if (sampler_is_on())
		sample_resize(large_sample(region), size);
	return true;
}

void large_prepare_to_copy(struct region *region)
{
	if (region->witnessed)
		witness_remove_guards(region->span);
}
