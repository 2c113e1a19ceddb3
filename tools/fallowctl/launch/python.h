/* SPDX-License-Identifier: MIT */
/* Fallow's preload reaches Python's objects by itself. Other allocators need PYTHONMALLOC=malloc. */
#ifndef FALLOWCTL_LAUNCH_PYTHON_H
#define FALLOWCTL_LAUNCH_PYTHON_H

#include "tools/fallowctl/launch/resolve.h"

/* Whether the command, which is built for this machine, is a Python that accepts that setting. */
bool python_accepts_malloc(const struct resolution *resolution);

#endif
