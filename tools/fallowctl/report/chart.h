/* SPDX-License-Identifier: MIT */
/* A report's chart of memory over time. */
#ifndef FALLOWCTL_REPORT_CHART_H
#define FALLOWCTL_REPORT_CHART_H

#include <stdio.h>

#include "tools/fallowctl/report/summary.h"

/* An SVG element, whose classes the page styles. */
void chart_write(FILE *file, const struct summary *summary);

#endif
