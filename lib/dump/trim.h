/* SPDX-License-Identifier: MIT */
/* Has a process's cold service trim it. */
#ifndef FALLOW_DUMP_TRIM_H
#define FALLOW_DUMP_TRIM_H

#include "dump/process.h"

/* Copies the cold service's control block, and then if @asks requests a trim. Returns 0 or -errno. */
int trim_visit_control(const struct process *process, struct adoption_control *control, bool asks);

/* Copies that block of the process @pid. Returns as fallow_inspect(). */
PRIVATE_API int fallow_cold_look(pid_t pid, struct adoption_control *control,
				 struct fallow_error *error);

#endif
