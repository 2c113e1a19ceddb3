/* SPDX-License-Identifier: MIT */
/* Reads the supervisor's page map. */
#include "cold/presence.h"

#include "base/kernel/proc.h"
#include "base/kernel/sys.h"
#include "service/supervisor.h"
#include "uffd/scan.h"

int presence_read(struct presence *presence, char *unit)
{
	const uint64_t own = PAGEMAP_PRESENT | PAGEMAP_EXCLUSIVE;
	uint64_t entries[CLUSTERS_MAX * CLUSTER_PAGES];
	const int result = proc_read_pagemap(supervisor_pagemap(),
					     (struct span){ unit, geometry_unit() }, entries);

	*presence = (struct presence){ 0 };
	for (size_t page = 0; !result && page < cluster_count() * CLUSTER_PAGES; page++) {
		const pageset bit = (pageset)(1U << page % CLUSTER_PAGES);

		if (!(entries[page] & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)))
			presence->missing.of[page / CLUSTER_PAGES] |= bit;
		else if ((entries[page] & (own | PAGEMAP_TRACKED)) == own)
			presence->own.of[page / CLUSTER_PAGES] |= bit;
		else if ((entries[page] & own) == PAGEMAP_PRESENT)
			presence->shared_size += geometry_page();
	}
	return result;
}

bool presence_has_page(char *page)
{
	uint64_t entry;

	return !proc_read_pagemap(supervisor_pagemap(), (struct span){ page, geometry_page() },
				  &entry) &&
	       (entry & PAGEMAP_PRESENT);
}

bool presence_is_huge(char *page)
{
	struct scan_run run;
	struct scan_request request =
		scan_request((struct span){ page, geometry_page() }, PAGE_HUGE, 0);

	request.runs = (uintptr_t)&run;
	request.run_count = 1;
	return sys_call(SYS_ioctl, supervisor_pagemap(), SCAN, &request) > 0;
}
