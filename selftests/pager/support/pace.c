/* SPDX-License-Identifier: MIT */
/* What the pager's tests share. */
#include "selftests/pager/support/pace.h"

#include "uffd/pager.h"

size_t pace_supplied(void)
{
	struct fallow_stats stats = heap_stats();

	return stats.pager_moved_bytes + stats.pager_copied_bytes + stats.pager_populated_bytes;
}

void pace_start(void)
{
	fallow_pager_never_yield();
	heap_start_pager();
	/* A heap's first unit is on small pages, which the pager leaves alone. */
	heap_grow(size_excess(geometry_unit(), HEAP_PAGER_GROWTH), 0);
}
