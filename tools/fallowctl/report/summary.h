/* SPDX-License-Identifier: MIT */
/* What a report shows of a profile. Nothing in it is ever freed. */
#ifndef FALLOWCTL_REPORT_SUMMARY_H
#define FALLOWCTL_REPORT_SUMMARY_H

#include <fallow/stats.h>

#include "dump/pprof-format.h"
#include "profile/store.h"

#define SUMMARY_DEPTH 8

struct summary_frame {
	const char *name;
	const char *file;
	uint64_t line;
};

/* All the samples whose stacks begin with the same few frames. */
struct summary_site {
	uint64_t values[PPROF_VALUE_COUNT];
	const char *class_name; /* or empty */
	size_t depth;
	struct summary_frame frames[SUMMARY_DEPTH];
	struct summary_frame
		described; /* the innermost frame that a runtime described, or an empty name */
};

struct summary {
	uint64_t pid;
	const char *command;
	uint64_t interval;
	uint64_t totals[PPROF_VALUE_COUNT];
	struct moment *moments; /* at least one */
	size_t moment_count;
	struct fallow_usage *usages;
	size_t usage_count;
	struct summary_site *sites; /* those with the most live bytes first */
	size_t site_count;
};

/* Ends the command if the file is not a profile of Fallow's. */
struct summary summary_read(const char *path);

#endif
