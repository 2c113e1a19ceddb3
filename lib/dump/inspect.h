/* SPDX-License-Identifier: MIT */
/* All that one look at a process finds. */
#ifndef FALLOW_DUMP_INSPECT_H
#define FALLOW_DUMP_INSPECT_H

#include "base/kernel/proc.h"
#include "dump/ledger.h"

struct inspection {
	struct fallow_stats stats;
	struct counters counters;
	struct proc_sizes sizes;
	int ledger_result; /* the page map can be out of reach when the rest is not */
	struct ledger ledger;
};

struct listing {
	void (*visit)(const struct fallow_usage *usage, void *data);
	void *data;
};

int inspection_take(struct inspection *inspection, const struct process *process);

/* Visits the ledger's rows. */
void inspection_list(const struct inspection *inspection, const struct listing *listing);

#endif
