/* SPDX-License-Identifier: MIT */
/* The tables of the whole heap, by space and by size class. */
#ifndef FALLOWCTL_REPORT_USAGES_H
#define FALLOWCTL_REPORT_USAGES_H

#include <stdio.h>

#include "tools/fallowctl/report/summary.h"

/* Sorts @summary's usages. @base may be NULL. */
void usages_write(FILE *file, const struct summary *summary, const struct summary *base);

#endif
