/* SPDX-License-Identifier: MIT */
/* A report's chart of memory over time. */
#ifndef FALLOWCTL_CHART_H
#define FALLOWCTL_CHART_H

#include <stdio.h>

#include "digest.h"

/* An SVG element, whose classes the page styles. */
void chart_write(FILE *file, const struct digest *digest);

#endif
