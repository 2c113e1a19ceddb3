/* SPDX-License-Identifier: MIT */
/* The profile's record of memory over time. */
#ifndef FALLOW_PROFILE_TIMELINE_H
#define FALLOW_PROFILE_TIMELINE_H

#include "base/counters.h"
#include "profile/store.h"

/* The present moment, for the process whose profile store and counters these are. */
struct moment timeline_moment(const struct profile_store *of, const struct counters *counted,
			      uint64_t resident_bytes);

/* Records a moment, if profiling is on and one is due. It takes the store's lock. */
void timeline_poll(void);

#endif
