/* SPDX-License-Identifier: MIT */
/* Schedules the interleaved runs of a comparison. */
#ifndef FALLOWCTL_COMPARE_SCHEDULE_H
#define FALLOWCTL_COMPARE_SCHEDULE_H

#include <stdbool.h>
#include <stddef.h>

#include "tools/fallowctl/compare/monitor.h"
#include "tools/fallowctl/compare/results.h"
#include "tools/fallowctl/compare/subject.h"

struct schedule_plan {
	char *const *command;
	struct subject_list list;
	size_t round_count;
	/* Unless @warm_up_given, an untimed run of each subject decides how much memory to warm. */
	size_t warm_up_bytes;
	bool warm_up_given;
	/* Whether a difference in output is an error rather than a warning. */
	bool same_output;
	struct monitor_plan monitoring;
};

/* Exits if a run fails. The results are never freed. */
struct results schedule_run(const struct schedule_plan *plan);

#endif
