/* SPDX-License-Identifier: MIT */
/* Makes and resizes sampled blocks. */
#include "malloc/sampled.h"

#include "malloc/threads.h"

void fallow_sampled_start(void)
{
	if (sampler_start())
		threads_bar_caches();
}

static bool sampled_is_chosen(size_t size)
{
	return threads_cache() && sampler_count(&threads_cache()->sampler, size);
}

static struct region *sampled_region(const void *block)
{
	return reservation_note(reservation_of(block), block);
}

void *sampled_allocate(size_t size, size_t alignment, enum large_contents contents,
		       struct caller caller)
{
	void *block = sampled_is_chosen(size) ?
			      large_allocate_unclassed(size, alignment, contents) :
			      NULL;

	if (block)
		*large_sample(sampled_region(block)) = sample_take(size, caller, NULL);
	return block;
}

void *sampled_resize(struct region *region, size_t old_size, size_t size, struct caller caller)
{
	struct sample *sample;
	void *resized;

	if (!sampler_is_on())
		return large_resize(region, old_size, size);
	/* It would get a class, and its free would not be seen. */
	if (size <= CLASS_SIZE_MAX)
		return NULL;
	resized = large_resize(region, old_size, size);
	if (!resized || sampled_region(resized)->span.size == old_size)
		return resized;
	size = sampled_region(resized)->span.size;
	sample = large_sample(sampled_region(resized));
	sample_release(*sample);
	*sample = sampled_is_chosen(size) ? sample_take(size, caller, NULL) : (struct sample){ 0 };
	return resized;
}
