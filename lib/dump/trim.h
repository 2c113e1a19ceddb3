/* SPDX-License-Identifier: MIT */
/* Has a process's cold service trim it. */
#ifndef FALLOW_DUMP_TRIM_H
#define FALLOW_DUMP_TRIM_H

#include "dump/process.h"

/* Copies its cold pages' control block, and then if @asks leaves a request there. Returns 0 or a negative errno. */
int trim_visit_control(const struct process *process, struct adoption_control *control, bool asks);

#endif
