/* SPDX-License-Identifier: MIT */
/* What the pager's tests share. */
#include "selftests/pager/support/pace.h"

#include <stdio.h>
#include <string.h>

#include "base/proc.h"

size_t pace_supplied(void)
{
	struct fallow_stats stats = heap_stats();

	return stats.pager_moved_bytes + stats.pager_copied_bytes + stats.pager_populated_bytes;
}

void pace_start(void)
{
	if (proc_allowed_cpus() < 2)
		SKIP("the pager runs ahead only on a second CPU");
	heap_start_pager();
}

static bool helpers_sleep(void)
{
	pid_t ids[PROCESS_HELPERS_MAX];

	for (size_t count = process_helpers(ids); count--;) {
		char path[64], status[4 * KIB];

		snprintf(path, sizeof(path), "/proc/self/task/%d/status", ids[count]);
		process_read_file(path, status, sizeof(status));
		if (!strstr(status, "State:\tS"))
			return false;
	}
	return true;
}

void pace_settle(void)
{
	ASSERT_TRUE(EVENTUALLY(helpers_sleep()));
}
