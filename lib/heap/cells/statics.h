/* SPDX-License-Identifier: MIT */
/* The roots that stay where they are: data segments, and ranges that the program has added. */
#ifndef FALLOW_HEAP_CELLS_STATICS_H
#define FALLOW_HEAP_CELLS_STATICS_H

#include <stddef.h>

/* Returns how many bytes they come to. */
size_t statics_mark(void);

#endif
