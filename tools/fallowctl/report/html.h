/* SPDX-License-Identifier: MIT */
/* A report as one HTML page, which has no script and loads nothing. */
#ifndef FALLOWCTL_REPORT_HTML_H
#define FALLOWCTL_REPORT_HTML_H

#include <stdio.h>

#include "tools/fallowctl/report/summary.h"

/* Unless @base is NULL, the page shows what has changed since that profile. */
void html_write(FILE *file, const struct summary *summary, const struct summary *base);

#endif
