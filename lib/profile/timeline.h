/* SPDX-License-Identifier: MIT */
/* The profile's record of memory over time. */
#ifndef FALLOW_PROFILE_TIMELINE_H
#define FALLOW_PROFILE_TIMELINE_H

#include "base/counters.h"
#include "profile/store.h"

/* The present, for the process whose archive and counters these are. */
struct moment timeline_moment(const struct profile_store *of, const struct counters *counted,
			      uint64_t resident_bytes);

/* Records a moment, if profiling is on and one is due. The caller does not hold the archive's lock. */
void timeline_poll(void);

#endif
