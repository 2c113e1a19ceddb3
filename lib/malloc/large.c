/* SPDX-License-Identifier: MIT */
/* Allocates, frees and resizes the blocks that are a region each. */
#include "malloc/large.h"

#include "base/counters.h"
#include "malloc/misuse.h"
#include "malloc/threshold.h"
#include "numa/policy.h"
#include "region/region.h"
#include "region/relocate.h"
#include "region/reservation.h"
#include "region/sparse.h"

/* A block that grows gets this share more, so that it seldom moves and the pager can run ahead. */
#define HEADROOM_SHARE 4

/* It gets only this share, where growing again will cost no copy. */
#define STEP_SHARE 16

/* From this size, moving a block's pages costs less than copying them. */
#define TRANSPLANT_MIN (256 * KIB)

/* A block's descriptor. */
struct large {
	struct region region;
	struct sample sample;
	size_t asked; /* by the last malloc or realloc; only a trailer's pages make room for this */
};

_Static_assert(offsetof(struct large, asked) <= REGION_DESCRIPTOR_BYTES, "one page can be sampled");
_Static_assert(sizeof(struct large) <= REGION_COMPACT_BYTES, "all of it fits either table");

static _Atomic size_t total_bytes;

static size_t *large_asked(struct region *region)
{
	ASSERT(region->has_trailer);
	return &container_of(region, struct large, region)->asked;
}

static struct sample *large_sample(struct region *region)
{
	return &container_of(region, struct large, region)->sample;
}

static struct region *large_region(const void *block)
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

/* A block counts as its class's size, although large pages may make its region longer. */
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
	request.may_be_compact = true;
	request.target = policy_target(FALLOW_SPACE_MALLOC, NODE_NONE);
	return region_allocate(&request);
}

static void *large_make(size_t size, size_t alignment, uint8_t tag, size_t bytes_to_zero)
{
	const bool has_trailer = threshold_is_reached(size, alignment);
	struct region *region = large_take((struct region_request){
		.size = size,
		.alignment = alignment,
		.tag = has_trailer ? CLASS_LARGE : tag,
		.prefer_zeroed = bytes_to_zero,
		.has_trailer = has_trailer,
	});

	ASSERT(size <= REGION_SIZE_MAX && alignment <= REGION_SIZE_MAX && bytes_to_zero <= size);
	if (!region)
		return NULL;
	*large_sample(region) = (struct sample){ 0 };
	if (has_trailer)
		*large_asked(region) = size;
	relaxed_add(&total_bytes,
		    large_size(has_trailer ? CLASS_LARGE : tag, region_usable_size(region)));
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

static size_t large_round_to_class(size_t size)
{
	return size <= CLASS_SIZE_MAX ? class_size(class_of(size)) : size;
}

void *large_allocate_sampled(size_t size, size_t alignment, enum large_contents contents,
			     struct caller caller)
{
	const size_t rounded = large_round_to_class(size);
	void *block =
		large_make(rounded, alignment, CLASS_LARGE, contents == LARGE_ZEROED ? rounded : 0);

	if (block)
		*large_sample(large_region(block)) = sample_take(size, caller, NULL);
	return block;
}

size_t large_usable_size(struct region *region)
{
	const size_t asked = (size_t)large_sample(region)->size;

	return size_min(asked && asked <= CLASS_SIZE_MAX ? large_round_to_class(asked) : SIZE_MAX,
			region_usable_size(region));
}

void large_free(void *block, size_t class)
{
	struct region *region = large_region(block);
	const size_t asked = region->has_trailer ? *large_asked(region) : 0;
	struct region_freed freed;

	ASSERT(class == CLASS_LARGE || (class >= CLASS_SLAB_END && class < CLASS_END));
	if (sampler_has_been_on())
		sample_release(*large_sample(region));
	freed = region_free_tagged(block, (uint8_t) class);
	if (!freed.usable_size)
		misuse_double_free(block);
	relaxed_sub(&total_bytes, large_size(class, freed.usable_size));
	/* If all are suspected, only a rising threshold ends the scrubbing of every block. */
	if (freed.was_untainted || (asked && taint_is_always_suspected()))
		threshold_note_free(asked);
}

/* The last @headroom bytes of @size are more than the program has asked for. */
static struct region *large_resize_exactly(struct relocation *wanted, size_t size, size_t headroom)
{
	struct region *region = wanted->region, *moved;
	const uint8_t class = large_classify(&size);
	const bool grows = size > region_usable_size(region);

	wanted->size = size;
	/* As in glibc, a block that has once reached the threshold counts as such at any size. */
	wanted->has_trailer = region->has_trailer || (grows && threshold_is_reached(size, 0));
	wanted->tag = wanted->has_trailer ? CLASS_LARGE : class;
	if (grows ? region_grow(region, size, wanted->tag, wanted->has_trailer) :
		    region_resize(region, size, wanted->tag))
		return region;
	if (region->span.size >= region_large_size())
		return relocate_remap(wanted);
	moved = relocate_slide(wanted);
	if (moved)
		return moved;
	moved = large_take((struct region_request){ .size = size,
						    .headroom = headroom,
						    .tag = wanted->tag,
						    .has_trailer = wanted->has_trailer });
	/* glibc would have remapped a block with a trailer, so the threshold sees no free here. */
	if (moved)
		relocate_copy(wanted, moved);
	return moved;
}

/* For a block that grows in small steps: keeps fresh pages after it, wherever it has to go. */
static struct region *large_grow_without_copying(struct relocation *wanted, size_t size)
{
	struct region *region = wanted->region;
	const size_t old_size = region_usable_size(region);
	const uint64_t fresh = counter_read(COUNTER_FRESH_BYTES);

	wanted->size = size_max(size, old_size + old_size / STEP_SHARE);
	wanted->has_trailer = region->has_trailer || threshold_is_reached(wanted->size, 0);
	wanted->tag = CLASS_LARGE;
	if (!region_grow(region, wanted->size, wanted->tag, wanted->has_trailer))
		region = relocate_transplant(wanted);
	if (region && counter_read(COUNTER_FRESH_BYTES) != fresh)
		region_populate_tail(region, old_size);
	return region;
}

static struct region *large_resize_region(struct region *region, size_t old_size, size_t size)
{
	size_t roomy = size_min(old_size + old_size / HEADROOM_SHARE, REGION_SIZE_MAX);
	const struct sample sample = *large_sample(region);
	struct relocation wanted = { .region = region };
	struct region *resized = NULL;
	size_t class;

	ASSERT(region->space == REGION_SPACE_MALLOC && !region->indexed && size > CLASS_SLAB_MAX);
	if (size <= old_size && size + size / HEADROOM_SHARE >= old_size)
		return region;
	if (size > old_size && size < roomy && old_size >= TRANSPLANT_MIN &&
	    roomy < region_large_size())
		resized = large_grow_without_copying(&wanted, size);
	if (!resized && size > old_size && size < roomy)
		resized = large_resize_exactly(&wanted, roomy, roomy - size);
	if (!resized)
		resized = large_resize_exactly(&wanted, size, 0);
	if (!resized)
		return NULL;
	*large_sample(resized) = sample;
	class = reservation_entry(reservation_of(resized->span.start), resized->span.start)->tag;
	if (resized->has_trailer)
		*large_asked(resized) = size;
	relaxed_add(&total_bytes, large_size(class, region_usable_size(resized)) - old_size);
	return resized;
}

void *large_resize(struct region *region, size_t old_size, size_t size, struct sampler *sampler,
		   struct caller caller)
{
	const bool is_sampling = sampler_is_on() || large_sample(region)->site;

	/* At this size the block would get a class, and the sampler would not see its free. */
	if (is_sampling && size <= CLASS_SIZE_MAX)
		return NULL;
	if (is_sampling && large_sample(region)->size > 0)
		old_size = region_usable_size(region);
	region = large_resize_region(region, old_size, size);
	if (!region)
		return NULL;
	if (is_sampling && region_usable_size(region) == old_size) {
		sample_resize(large_sample(region), size);
	} else if (is_sampling) {
		sample_release(*large_sample(region));
		*large_sample(region) = sampler && sampler_is_on() && sampler_count(sampler, size) ?
						sample_take(size, caller, NULL) :
						(struct sample){ 0 };
	}
	return region->span.start;
}

bool large_shrink_if_tainted(struct region *region, size_t size)
{
	const size_t old_size = region_usable_size(region);
	bool shrinks;

	if (!region->has_trailer || size > old_size)
		return false;
	shrinks = align_up(size, geometry_page()) < *large_asked(region);
	*large_asked(region) = size;
	if (!shrinks || !region_shrink_if_tainted(region, size))
		return false;
	relaxed_sub(&total_bytes, old_size - region_usable_size(region));
	if (sampler_has_been_on())
		sample_resize(large_sample(region), size);
	return true;
}
