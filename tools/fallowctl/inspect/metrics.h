/* SPDX-License-Identifier: MIT */
/* Readings as metrics. Every series has the labels pid and command. */
#ifndef FALLOWCTL_INSPECT_METRICS_H
#define FALLOWCTL_INSPECT_METRICS_H

#include "tools/fallowctl/inspect/group.h"

/*
 * The two formats disagree on whether a counter's TYPE line has the suffix _total. So that both
 * kinds of parser take it, the OpenMetrics text leaves its counters without a type.
 */
enum metrics_format {
	METRICS_PROMETHEUS,
	METRICS_OPENMETRICS,
};

void metrics_write(FILE *file, const struct group *group, enum metrics_format format);

#endif
