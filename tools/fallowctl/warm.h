/* SPDX-License-Identifier: MIT */
/* Warming free memory before a timed run. */
#ifndef FALLOWCTL_WARM_H
#define FALLOWCTL_WARM_H

#include <stddef.h>

/* Returns how much to warm for a command whose resident memory peaks at @peak_bytes. */
size_t warm_size_for(size_t peak_bytes);

/* Touches and frees @size bytes as small pages, then as huge pages. Does nothing for 0. */
void warm_memory(size_t size);

#endif
