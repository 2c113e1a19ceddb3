/* SPDX-License-Identifier: MIT */
/* The parameters of mallopt() that change what the heap does. */
#ifndef FALLOW_MALLOC_TUNE_H
#define FALLOW_MALLOC_TUNE_H

#include "base/compiler.h"

/* @parameter is an M_ constant, and others are ignored. A negative size stands for the largest. */
PRIVATE_API void fallow_tune(int parameter, long value);

#endif
