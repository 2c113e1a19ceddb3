/* SPDX-License-Identifier: MIT */
/* Bytes by space, size class and node, as a walk over a process's memory finds them. */
#ifndef FALLOW_DUMP_LEDGER_H
#define FALLOW_DUMP_LEDGER_H

#include "dump/process.h"

struct holding {
	uint64_t live;
	uint64_t resident;
	uint64_t reserved;
};

struct ledger {
	struct holding total;
	struct holding spaces[REGION_SPACE_COUNT];
	struct holding classes[CLASS_END];
	struct holding nodes[NODES_MAX + 1]; /* the last is for memory that is meant for none */
};

/* @ledger is zeros. */
int ledger_fill(struct ledger *ledger, const struct process *process);

#endif
