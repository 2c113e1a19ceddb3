/* SPDX-License-Identifier: MIT */
/* Blocks that are a region each. */
#include "malloc/large.h"

#include <string.h>

#include "base/atomic.h"
#include "malloc/misuse.h"
#include "numa/policy.h"
#include "region/reservation.h"

/* A block that grows gets this share more, untouched, so that the pager has room to run ahead. */
#define HEADROOM_SHARE 4

static _Atomic size_t total_bytes;

struct region *large_region(const void *block)
{
	return reservation_note(reservation_of(block), block);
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

static void *large_make(size_t size, size_t alignment, uint8_t tag, size_t bytes_to_zero)
{
	struct region *region = region_allocate(&(struct region_request){
		.size = size ? size : 1,
		.alignment = alignment,
		.space = REGION_SPACE_MALLOC,
		.use = REGION_USE_UNKNOWN,
		.target = policy_target(FALLOW_SPACE_MALLOC, NODE_NONE),
		.tag = tag,
		.prefer_zeroed = bytes_to_zero,
	});

	if (!region)
		return NULL;
	*large_sample(region) = (struct sample){ 0 };
	relaxed_add(&total_bytes, large_size(tag, region->span.size));
	if (!region->zeroed)
		memset(region->span.start, 0, bytes_to_zero);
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
	size_t size;

	if (sampler_is_on())
		sample_release(*large_sample(large_region(block)));
	size = region_free_tagged(block, (uint8_t) class);
	if (!size)
		misuse_double_free(block);
	relaxed_sub(&total_bytes, large_size(class, size));
}

static struct region *large_resize_exactly(struct region *region, size_t size)
{
	const bool may_move = region->span.size >= region_large_size();
	uint8_t tag = large_classify(&size);

	if (region_resize(region, size, tag))
		return region;
	return may_move ? region_move(region, size, tag) : NULL;
}

void *large_resize(struct region *region, size_t old_size, size_t size)
{
	size_t roomy = size_min(old_size + old_size / HEADROOM_SHARE, REGION_SIZE_MAX);
	const struct sample sample = *large_sample(region);
	struct region *resized = NULL;

	if (size <= old_size && size + size / HEADROOM_SHARE >= old_size)
		return region->span.start;
	if (size > old_size && size < roomy && old_size >= region_large_size())
		resized = large_resize_exactly(region, roomy);
	if (!resized)
		resized = large_resize_exactly(region, size);
	if (!resized)
		return NULL;
	*large_sample(resized) = sample;
	size = large_size(large_classify(&size), resized->span.size);
	relaxed_add(&total_bytes, size - old_size);
	return resized->span.start;
}
