/* SPDX-License-Identifier: MIT */
/* The tables of allocation sites. */
#ifndef FALLOWCTL_REPORT_SITES_H
#define FALLOWCTL_REPORT_SITES_H

#include <stdio.h>

#include "tools/fallowctl/report/stacks.h"

/* Those that hold the most. */
void sites_write_top(FILE *file, struct stacks stacks);

/* For stacks from which a base has been subtracted: those that grew most, and those that shrank. */
void sites_write_changes(FILE *file, struct stacks stacks);

#endif
