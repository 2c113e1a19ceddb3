/* SPDX-License-Identifier: MIT */
/* Writes a profile as pprof's profile.proto. */
#ifndef FALLOW_DUMP_PPROF_H
#define FALLOW_DUMP_PPROF_H

#include "dump/profile.h"

int pprof_load(struct fallow_error *error);

/* Returns 0 or -ENOMEM. */
int pprof_write(struct profile *profile, FILE *file);

#endif
