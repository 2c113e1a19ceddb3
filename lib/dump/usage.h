/* SPDX-License-Identifier: MIT */
/* Bytes by space, size class and node, as a walk over a process's memory finds them. */
#ifndef FALLOW_DUMP_USAGE_H
#define FALLOW_DUMP_USAGE_H

#include "dump/process.h"

/* @usage is zeros. */
int usage_fill(struct usage *usage, const struct process *process);

#endif
