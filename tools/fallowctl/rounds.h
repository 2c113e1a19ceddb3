/* SPDX-License-Identifier: MIT */
/* The interleaved runs of a comparison. */
#ifndef FALLOWCTL_ROUNDS_H
#define FALLOWCTL_ROUNDS_H

#include <stdbool.h>
#include <stddef.h>

#include "results.h"
#include "subject.h"

struct rounds_plan {
	char *const *command;
	struct subject_list list;
	size_t round_count;
	/* Unless @warm_up_given, an untimed run of each subject decides how much to warm. */
	size_t warm_up_bytes;
	bool warm_up_given;
	/* Whether a difference in output is an error rather than a warning. */
	bool same_output;
};

/* Exits if a run fails. The caller frees the results. */
struct results rounds_run(const struct rounds_plan *plan);

#endif
