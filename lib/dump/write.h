/* SPDX-License-Identifier: MIT */
/* Writes the profile of a process that runs no destructors. */
#ifndef FALLOW_DUMP_WRITE_H
#define FALLOW_DUMP_WRITE_H

#include "base/compiler.h"

/* For the preload's _exit(). Returns the status to exit with. */
PRIVATE_API int fallow_sampler_exit(int status);

#endif
