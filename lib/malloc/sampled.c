/* SPDX-License-Identifier: MIT */
/* Makes and resizes sampled blocks. */
#include "malloc/sampled.h"

#include "malloc/cache.h"

static bool sampled_is_chosen(size_t size)
{
	return cache_current() && sampler_count(&cache_current()->sampler, size);
}

static size_t sampled_round(size_t size)
{
	return size <= CLASS_SIZE_MAX ? class_size(class_of(size)) : size;
}

void *sampled_allocate(size_t size, size_t alignment, enum large_contents contents,
		       struct caller caller)
{
	void *block = NULL;

	ASSERT(sampler_is_on());
	if (sampled_is_chosen(size))
		block = large_allocate_unclassed(sampled_round(size), alignment, contents);
	if (block)
		*large_sample(large_region(block)) = sample_take(size, caller, NULL);
	return block;
}

size_t sampled_usable_size(struct region *region)
{
	const size_t asked = (size_t)large_sample(region)->size;

	return size_min(asked && asked <= CLASS_SIZE_MAX ? sampled_round(asked) : SIZE_MAX,
			region_usable_size(region));
}

void *sampled_resize(struct region *region, size_t old_size, size_t size, struct caller caller)
{
	struct sample *sample;
	void *resized;

	if (!sampler_is_on())
		return large_resize(region, old_size, size);
	/* At this size the block would get a class, and the sampler would not see its free. */
	if (size <= CLASS_SIZE_MAX)
		return NULL;
	if (large_sample(region)->size > 0)
		old_size = region_usable_size(region);
	resized = large_resize(region, old_size, size);
	if (!resized)
		return NULL;
	sample = large_sample(large_region(resized));
	if (region_usable_size(large_region(resized)) == old_size) {
		sample_resize(sample, size);
		return resized;
	}
	sample_release(*sample);
	*sample = sampled_is_chosen(size) ? sample_take(size, caller, NULL) : (struct sample){ 0 };
	return resized;
}
