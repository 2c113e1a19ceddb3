/* SPDX-License-Identifier: MIT */
/* Writes the profile that FALLOW_PROFILE asks for, as the process ends. */
#ifndef FALLOW_DUMP_ENDING_H
#define FALLOW_DUMP_ENDING_H

#include <stdbool.h>

#include "base/compiler.h"

/* For the preload's _exit(). Returns the status to exit with. */
PRIVATE_API int fallow_sampler_exit(int status);

/* Whether fallow_fatal_handle() should take the place of @signal's default action. */
PRIVATE_API bool fallow_fatal_is_wanted(int signal);

/* A handler that writes the profile, and then lets @signal end the process. */
PRIVATE_API void fallow_fatal_handle(int signal);

#endif
