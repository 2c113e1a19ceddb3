/* SPDX-License-Identifier: MIT */
/* Fills a quarantine under the lock, and leaves in it only what may stay there. */
#include "cold/probing.h"

#include "cold/budget.h"
#include "cold/request.h"
#include "cold/restore.h"

bool probing_return_held(struct cold_range *range)
{
	bool is_done = true;

	for_each_cluster_of(cluster, range) {
		if (cluster->may_be_held)
			cold_budget_note_hot(cluster, cluster->quarantined);
		is_done &= restore_held(range, cluster);
	}
	quarantine_tidy_and_collapse(range);
	return is_done;
}

bool probing_begin(char *unit, const struct scope_unit *wanted, const struct presence *presence)
{
	struct cold_range *range = NULL;
	bool is_done = false;

	if (cold_request_holds || !lock_try(&cold_ranges_lock))
		return false;
	if (!cold_request_holds) {
		range = cold_range_make(unit);
		is_done = !range || quarantine_fill(range, wanted, presence);
	}
	lock_release(&cold_ranges_lock);
	if (range)
		probing_return_held(range);
	return is_done;
}
