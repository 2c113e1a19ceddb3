/* SPDX-License-Identifier: MIT */
/* Tells perf the names of code, as FALLOW_PERF asks. */
#ifndef FALLOW_CODE_PERF_H
#define FALLOW_CODE_PERF_H

#include "code/block.h"

/* Creates this process's file, unless it has one. The caller holds the list of spaces. */
void perf_start(void);

/* For a child, which must not write to its parent's file. */
void perf_stop(void);

/* The caller holds the space's lock. */
void perf_announce(const struct fallow_code *code);
void perf_announce_all(const struct blocks *blocks);

#endif
