/* SPDX-License-Identifier: MIT */
/* Tells perf the names of code, as FALLOW_PERF asks. */
#ifndef FALLOW_CODE_PERF_H
#define FALLOW_CODE_PERF_H

#include <fallow/code.h>

/* Creates this process's file, unless it has one. Calls must not overlap. */
void perf_start(void);

/* For a child, which must not write to its parent's file. */
void perf_stop(void);

/* Does nothing for a blob without a name, or if FALLOW_PERF is off. */
void perf_announce(const struct fallow_code *code);

#endif
