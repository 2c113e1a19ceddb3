/* SPDX-License-Identifier: MIT */
/* All that one look at a process finds. */
#ifndef FALLOW_DUMP_INSPECT_H
#define FALLOW_DUMP_INSPECT_H

#include "dump/process.h"

struct listing {
	void (*visit)(const struct fallow_usage *usage, void *data);
	void *data;
};

int inspection_take(struct inspection *inspection, const struct process *process);

/* Visits the usage's rows. */
void inspection_list(const struct inspection *inspection, const struct listing *listing);

#endif
