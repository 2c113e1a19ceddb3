/* SPDX-License-Identifier: MIT */
/* An SVG of memory over time: two lines on a grid, and strips for any collections and the pager's work. */
#ifndef FALLOWCTL_REPORT_CHART_H
#define FALLOWCTL_REPORT_CHART_H

#include <stdio.h>

#include "tools/fallowctl/report/summary.h"

enum activity {
	ACTIVITY_COLLECTIONS,
	ACTIVITY_PAGER, /* in bytes */
	ACTIVITY_COUNT,
};

/* How much there was while the process was sampling. */
uint64_t chart_activity(const struct summary *summary, enum activity activity);

/* Marks the time @base_time unless it is 0. Writes nothing if there is only one moment. */
void chart_write(FILE *file, const struct summary *summary, uint64_t base_time);

#endif
