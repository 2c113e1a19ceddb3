/* SPDX-License-Identifier: MIT */
/*
 * The watcher: a process beside a profiled command. It holds the mirror of each of the command's processes and a
 * recent copy of its profile, and saves the profile of one that dies without having written its own.
 */
#ifndef FALLOWCTL_PROFILE_WATCHER_H
#define FALLOWCTL_PROFILE_WATCHER_H

#include "tools/fallowctl/profile/plan.h"

/* Watches the calling process and its descendants, until all have ended. */
void watcher_start(const struct profile_plan *plan);

#endif
