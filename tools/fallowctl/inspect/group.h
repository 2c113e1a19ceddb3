/* SPDX-License-Identifier: MIT */
/* One reading of several processes, which need not all run Fallow. */
#ifndef FALLOWCTL_INSPECT_GROUP_H
#define FALLOWCTL_INSPECT_GROUP_H

#include "tools/fallowctl/inspect/process-stats.h"

struct member {
	struct process_stats process;
	struct fallow_error error; /* if its result is not 0 */
};

/* All zeros is an empty group. */
struct group {
	struct member *members;
	size_t count;
};

/* Returns as process_stats_read(). The process joins the group unless that is -ESRCH. */
int group_add(struct group *group, pid_t pid, struct fallow_error *error);
void group_free(struct group *group);

/* A row for each process, and their total. */
void group_write_table(FILE *file, const struct group *group);

#endif
