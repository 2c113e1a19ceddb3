/* SPDX-License-Identifier: MIT */
/* A copy of a process's profile store. Its sizes are sound, but its entries may be torn. */
#ifndef FALLOW_DUMP_COPY_H
#define FALLOW_DUMP_COPY_H

#include "dump/process.h"
#include "profile/mirror.h"

/* These return -ENODATA if the process is not sampling. Whatever they return, copy_free() must follow. */
int copy_profile_store(struct profile_store *copy, const struct process *process);
int copy_from_mirror(struct profile_store *copy, struct mirror_view mirror);

/* Also takes one that is all zeros. */
void copy_free(struct profile_store *copy);

#endif
