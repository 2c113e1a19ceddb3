/* SPDX-License-Identifier: MIT */
/* A report as one HTML page, which has no script and loads nothing. */
#ifndef FALLOWCTL_REPORT_HTML_H
#define FALLOWCTL_REPORT_HTML_H

#include <stdio.h>

#include "tools/fallowctl/report/summary.h"

void html_write(FILE *file, const struct summary *summary);

#endif
