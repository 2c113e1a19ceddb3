/* SPDX-License-Identifier: MIT */
/* Readings as JSON, each on one line. */
#ifndef FALLOWCTL_INSPECT_STATS_JSON_H
#define FALLOWCTL_INSPECT_STATS_JSON_H

#include "tools/fallowctl/inspect/group.h"

void stats_json_write_member(FILE *file, const struct member *member);
void stats_json_write_group(FILE *file, const struct group *group);

#endif
