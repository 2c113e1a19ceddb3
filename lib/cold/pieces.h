/* SPDX-License-Identifier: MIT */
/* The service splits the host's mappings, and in a fork's child the kernel never joins the pieces again. */
#ifndef FALLOW_COLD_PIECES_H
#define FALLOW_COLD_PIECES_H

#include "base/data/span.h"

/* mremap(), for whole pages that may be several adjacent mappings. It returns as sys_call() does. */
long pieces_remap(struct span old, size_t size, int flags, char *place);

#endif
