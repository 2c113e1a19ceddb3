/* SPDX-License-Identifier: MIT */
/*
 * The watcher: a process beside a profiled command. It holds the mirror of each of the command's processes and a
 * recent copy of its profile, and saves the profile of one that dies without having written its own.
 */
#ifndef FALLOWCTL_PROFILE_WATCHER_H
#define FALLOWCTL_PROFILE_WATCHER_H

#include "tools/fallowctl/profile/plan.h"
#include "tools/fallowctl/profile/post.h"

struct watch {
	const struct profile_plan *plan;
	pid_t command;
	struct post post;
	bool needs_interims;
};

/* Watches the command and its descendants, until all have ended. @watch must last as long as the process. */
void watcher_main(struct watch *watch);

#endif
