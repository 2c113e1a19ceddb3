/* SPDX-License-Identifier: MIT */
/*
 * The watcher: a process beside a profiled command. It keeps a recent copy of the profile of each of
 * the command's processes, and saves the copy of one that dies without having written its own.
 */
#ifndef FALLOWCTL_PROFILE_WATCHER_H
#define FALLOWCTL_PROFILE_WATCHER_H

#include "tools/fallowctl/profile/plan.h"

/* Watches the calling process and its descendants, until all have ended. */
void watcher_start(const struct profile_plan *plan);

#endif
