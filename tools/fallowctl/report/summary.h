/* SPDX-License-Identifier: MIT */
/* What a report needs of a profile. Nothing in it is ever freed. */
#ifndef FALLOWCTL_REPORT_SUMMARY_H
#define FALLOWCTL_REPORT_SUMMARY_H

#include <fallow/stats.h>

#include "profile/store.h"
#include "tools/fallowctl/report/stacks.h"

struct summary {
	const char *path;
	uint64_t pid;
	const char *command;
	const char *warning; /* from whoever wrote the profile, or NULL */
	uint64_t interval;
	uint64_t totals[PPROF_VALUE_COUNT];
	struct moment *moments; /* at least one */
	size_t moment_count;
	struct fallow_usage *usages;
	size_t usage_count;
	struct stacks stacks;
};

/* Ends the command if the file is not a profile of Fallow's. */
struct summary summary_read(const char *path);

static inline const struct moment *summary_end(const struct summary *summary)
{
	return &summary->moments[summary->moment_count - 1];
}

/* Whether both come from one stretch of sampling in one process, and so share their clock. */
bool summary_is_same_run(const struct summary *one, const struct summary *other);

#endif
