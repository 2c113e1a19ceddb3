/* SPDX-License-Identifier: MIT */
/* What fallowctl profile has been asked for. */
#ifndef FALLOWCTL_PROFILE_PLAN_H
#define FALLOWCTL_PROFILE_PLAN_H

#include <stdint.h>

#include <fallow/profile.h>

struct profile_plan {
	const char *output;
	int standard_output; /* for -o -, the descriptor that a command has it under; or 0 */
	enum fallow_profile_format format;
	pid_t pid;
	uint64_t interval; /* or 0 if none was given */
	uint64_t duration; /* in nanoseconds, likewise */
	uint64_t period;   /* likewise */
};

#endif
