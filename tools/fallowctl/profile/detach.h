/* SPDX-License-Identifier: MIT */
/* Starts the watcher. See watcher.h. */
#ifndef FALLOWCTL_PROFILE_DETACH_H
#define FALLOWCTL_PROFILE_DETACH_H

#include "tools/fallowctl/profile/plan.h"

/* For the process that is to become the command. It names the watcher's post in the environment. */
void detach_watcher(const struct profile_plan *plan);

#endif
