/* SPDX-License-Identifier: MIT */
/* What the pager's tests share. */
#include "selftests/pager/support/pace.h"

#include "base/proc.h"
#include "numa/policy.h"
#include "uffd/pager.h"

size_t pace_supplied(void)
{
	struct fallow_stats stats = heap_stats();

	return stats.pager_moved_bytes + stats.pager_copied_bytes + stats.pager_populated_bytes;
}

bool pace_has_time(void)
{
	return pager_has_time(policy_target(FALLOW_SPACE_MALLOC, NODE_NONE));
}

void pace_start(void)
{
	if (proc_allowed_cpus() < 2)
		SKIP("the pager runs ahead only on a second CPU");
	heap_start_pager();
	/* A heap's first unit is on small pages, which the pager leaves alone. */
	heap_grow(size_excess(geometry_unit(), HEAP_PAGER_GROWTH), 0);
}
