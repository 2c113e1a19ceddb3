/* SPDX-License-Identifier: MIT */
/* The roots that stay where they are: data segments, and ranges that the program has added. */
#ifndef FALLOW_LIBGC_SPACE_STATICS_H
#define FALLOW_LIBGC_SPACE_STATICS_H

#include <stddef.h>

/* Returns how many bytes they come to. */
size_t statics_mark(void);

#endif
