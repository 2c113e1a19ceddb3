/* SPDX-License-Identifier: MIT */
/* What a report shows of a profile. Nothing in it is ever freed. */
#ifndef FALLOWCTL_DIGEST_H
#define FALLOWCTL_DIGEST_H

#include <fallow/stats.h>

#include "dump/pprof-format.h"

#define DIGEST_DEPTH 8

struct digest_frame {
	const char *name;
	const char *file;
	uint64_t line;
};

/* All the samples whose stacks begin with the same few frames. */
struct digest_site {
	uint64_t values[PPROF_VALUE_COUNT];
	const char *class_name; /* or empty */
	size_t depth;
	struct digest_frame frames[DIGEST_DEPTH];
	struct digest_frame described; /* the innermost of a runtime's own; its name may be empty */
};

struct digest_moment {
	uint64_t time;
	uint64_t live_bytes;
	uint64_t resident_bytes;
	uint64_t collections;
	uint64_t pager_bytes;
};

struct digest {
	uint64_t pid;
	const char *command;
	uint64_t interval;
	uint64_t totals[PPROF_VALUE_COUNT];
	struct digest_moment *moments; /* at least one */
	size_t moment_count;
	struct fallow_usage *usages;
	size_t usage_count;
	struct digest_site *sites; /* those with the most live bytes first */
	size_t site_count;
};

/* Ends the command if the file is not a profile of Fallow's. */
struct digest digest_read(const char *path);

#endif
