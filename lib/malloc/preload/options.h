/* SPDX-License-Identifier: MIT */
/* What the preload itself keeps of mallopt()'s parameters. */
#ifndef FALLOW_MALLOC_PRELOAD_OPTIONS_H
#define FALLOW_MALLOC_PRELOAD_OPTIONS_H

#include <stddef.h>

/* The largest block that mallinfo() may report as in a fast bin. */
extern _Atomic size_t options_fast_max;

#endif
