/* SPDX-License-Identifier: MIT */
/* A flame graph as nested boxes, with callers on top. Its style sheet zooms in on the box that has the focus. */
#ifndef FALLOWCTL_REPORT_FLAME_H
#define FALLOWCTL_REPORT_FLAME_H

#include <stdio.h>

#include "tools/fallowctl/report/stacks.h"

extern const char flame_style[];

/* Draws the stacks whose @value is above zero, under @heading. Writes nothing if there are none. */
void flame_write(FILE *file, const char *heading, struct stacks stacks, enum pprof_value value);

#endif
