/* SPDX-License-Identifier: MIT */
/* Profiles a process that is running already. */
#ifndef FALLOWCTL_PROFILE_ATTACH_H
#define FALLOWCTL_PROFILE_ATTACH_H

#include "tools/fallowctl/profile/plan.h"

/* Exits if no profile can be written. */
void attach_and_profile(const struct profile_plan *plan);

#endif
