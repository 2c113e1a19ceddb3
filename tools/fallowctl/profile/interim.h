/* SPDX-License-Identifier: MIT */
/* Interim profiles: those that the watcher saves unasked, where whatever ends the command would end it too. */
#ifndef FALLOWCTL_PROFILE_INTERIM_H
#define FALLOWCTL_PROFILE_INTERIM_H

#include "tools/fallowctl/profile/subject.h"

/* Whether the calling process is in a container, or in a cgroup that is killed whole when it runs out of memory. */
bool interim_is_needed(void);

struct interim {
	uint64_t began_at;
	uint64_t spent; /* processor time */
};

/* Saves the profile that has fallen furthest behind, if any has and there is time for it. */
void interim_save(struct interim *interim, const struct roster *roster);

#endif
