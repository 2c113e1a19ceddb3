/* SPDX-License-Identifier: MIT */
/* Has a process's keeper of cold pages trim it. */
#ifndef FALLOW_DUMP_TRIM_H
#define FALLOW_DUMP_TRIM_H

#include "dump/process.h"

/* Copies its desk, and then if @asks leaves a request there. Returns 0 or a negative errno. */
int trim_visit_desk(const struct process *process, struct adoption_control *desk, bool asks);

#endif
