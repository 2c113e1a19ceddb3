/* SPDX-License-Identifier: MIT */
/* A heap's spare regions. */
#include "heap/spares.h"

#include "base/settings.h"
#include "region/reclaim.h"
#include "region/reservation.h"
#include "region/zone.h"
#include "uffd/pager.h"

/* Nobody else who runs short can free them. */
static bool spares_are_affordable(void)
{
	return settings.limit == SIZE_MAX && !reclaim_address_space_is_limited() &&
	       !pager_memory_is_tight();
}

void spares_add(struct fallow_heap *heap, struct region *region)
{
	if (heap->spare_count == ARRAY_SIZE(heap->spares) || !spares_are_affordable()) {
		region_free(region);
		return;
	}
	region->zeroed = false;
	heap->spares[heap->spare_count++] = region;
}

struct region *spares_take(struct fallow_heap *heap, const struct region_request *request)
{
	struct region *last = heap->spare_count ? heap->spares[heap->spare_count - 1] : NULL;

	if (last && last->space == request->space &&
	    reservation_of(last->span.start)->zone->target == request->target) {
		heap->spare_count--;
		return last;
	}
	spares_drop(heap);
	return NULL;
}

void spares_drop(struct fallow_heap *heap)
{
	while (heap->spare_count)
		region_free(heap->spares[--heap->spare_count]);
}
